# The programs of the benchmark and of the demo.
BENCH := $(OUT)/bench
STOCK := $(DEPS)/install-libunwind-stock
BENCH_INCLUDES := $(PUBLIC_INCLUDES) -Ibench/include
BENCH_OBJECTS := $(call objects,$(wildcard bench/*/*.c))
$(BENCH_OBJECTS): INCLUDES := $(BENCH_INCLUDES)

# The unwinders that are compared. Those named stock_* and patched_* link that build of libunwind.
UNWINDERS := $(patsubst bench/%.c,$(BENCH)/%.so,$(wildcard bench/unwinders/*.c))
ON_STOCK := $(call objects,$(wildcard bench/unwinders/stock_*.c))
ON_PATCHED := $(call objects,$(wildcard bench/unwinders/patched_*.c))
$(ON_STOCK): INCLUDES += -isystem $(STOCK)/include
$(ON_STOCK): | $(STOCK)/.ready
$(ON_PATCHED): INCLUDES += -isystem $(PATCHED)/include
$(ON_PATCHED): | $(PATCHED)/.ready
STOCK_UNWINDERS := $(filter $(BENCH)/unwinders/stock_%,$(UNWINDERS))
$(STOCK_UNWINDERS): LIBRARIES := $(BENCH)/libstock.so -Wl,-rpath,'$$ORIGIN/..'
$(STOCK_UNWINDERS): $(BENCH)/libstock.so
# This one has a private copy, so that the other stock unwinders do not see what it registers.
$(BENCH)/unwinders/stock_dynamic.so: LIBRARIES := $(STOCK)/lib/libunwind.a
# It must find its own frames, even where the system's libraries have been stripped.
$(BENCH)/unwinders/libgcc.so: LIBRARIES := -static-libgcc
PATCHED_UNWINDERS := $(filter $(BENCH)/unwinders/patched_%,$(UNWINDERS))
$(PATCHED_UNWINDERS): LIBRARIES := $(DROPIN)/libunwind.a
$(PATCHED_UNWINDERS): $(DROPIN)/libunwind.so.8

# Debian's packages for the target: two of the unwinders, and the corpus of bench/harness/corpus.py.
DEBIAN := $(CURDIR)/build/debian-$(ARCH)
$(DEBIAN)/.ready: bench/corpus/packages | $(PACKAGES)
	$(call step,FETCH)
	DEBIAN_ARCH=$(if $(filter aarch64,$(ARCH)),arm64,amd64) tools/sysroot $(@D) $$(cat $<)
PEER_FLAGS := -idirafter $(DEBIAN)/usr/include -DPEERS=\"$(DEBIAN)\" -DTRIPLET=\"$(ARCH)-linux-gnu\"
$(OBJ)/bench/unwinders/libdw.o: INCLUDES += $(PEER_FLAGS)
$(OBJ)/bench/unwinders/llvm.o: INCLUDES += -isystem $(DEBIAN)/usr/include/libunwind
$(patsubst %,$(OBJ)/bench/unwinders/%.o,libdw llvm): | $(DEBIAN)/.ready
$(BENCH)/unwinders/llvm.so: LIBRARIES := $(DEBIAN)/usr/lib/llvm-14/lib/libunwind.so.1 \
    -Wl,-rpath,$(DEBIAN)/usr/lib/llvm-14/lib
GLIBC_UNWINDERS := $(STOCK_UNWINDERS) $(patsubst %,$(BENCH)/unwinders/%.so,libgcc libdw llvm)

# The stock unwinders share one copy of libunwind, since its per-thread cache takes much of the static TLS.
$(BENCH)/libstock.so: $(STOCK)/.ready
	$(call step,LINK)
	$(LINK_SHARED) -Wl,-Bsymbolic,-soname,$(@F) -o $@ -Wl,--whole-archive $(STOCK)/lib/libunwind.a \
	    -Wl,--no-whole-archive

$(BENCH)/unwinders/%.so: $(OBJ)/bench/unwinders/%.o $(OUT)/lib/libjitunwind.a
	$(call step,LINK)
	$(LINK_SHARED) -Wl,--exclude-libs,ALL -o $@ $< $(LIBRARIES) $(OUT)/lib/libjitunwind.a

$(OBJ)/bench/speed/links.o: INCLUDES += -fno-omit-frame-pointer
$(OBJ)/bench/speed/walks.o: INCLUDES += -fno-omit-frame-pointer
$(OBJ)/bench/speed/frameless.o: bench/speed/links.c $(FLAGS_FILE)
	$(call step,LINK)
	$(TARGET_CC) $(CPPFLAGS) $(CFLAGS) $(CODE_FLAGS) -fomit-frame-pointer -DLINKS=frameless_links -c -o $@ $<

$(BENCH)/links.so: $(OBJ)/bench/speed/links.o
	$(call step,LINK)
	$(LINK_SHARED) -o $@ $^

$(BENCH)/walks: $(addprefix $(OBJ)/bench/speed/,links.o frameless.o)
$(BENCH)/longest: $(OBJ)/bench/speed/links.o
$(BENCH)/walks $(BENCH)/longest $(BENCH)/registration: $(BENCH)/%: $(OBJ)/bench/speed/%.o $(OBJ)/bench/speed/jit.o \
    $(OUT)/lib/libjitunwind.a
	$(call step,LINK)
	$(LINK) -o $@ $(filter %.o,$^) $(filter %.a,$^)

.PHONY: speed-programs demo-programs
speed-programs: $(UNWINDERS) $(addprefix $(BENCH)/,walks longest links.so registration) dropin

# Programs that run with either libunwind. They have no search path, so LD_LIBRARY_PATH chooses.
EITHER := $(BENCH)/dropin
$(patsubst %,$(OBJ)/bench/dropin/%.o,sampler clients): INCLUDES += -isystem $(PATCHED)/include
$(EITHER)/sampler.so $(EITHER)/clients: $(DROPIN)/libunwind.so.8
$(patsubst %,$(OBJ)/bench/dropin/%.o,sampler clients): | $(PATCHED)/.ready
$(EITHER)/sampler.so: $(OBJ)/bench/dropin/sampler.o
	$(call step,LINK)
	$(LINK_SHARED) -o $@ $^ -pthread
$(EITHER)/clients: $(OBJ)/bench/dropin/clients.o
	$(call step,LINK)
	$(LINK) -o $@ $^
$(EITHER)/go-work: bench/dropin/work.go
	$(call step,GO)
	$(GO_BUILD) -o $@ $<
$(EITHER)/Work.class: bench/dropin/Work.java
	$(call step,JAVAC)
	javac -d $(@D) $<
$(EITHER)/work.beam: bench/dropin/work.erl
	$(call step,ERLC)
	erlc -o $(@D) $<

.PHONY: dropin-programs
dropin-programs: $(addprefix $(EITHER)/,clients $(if $(CROSS),,sampler.so go-work Work.class work.beam))

$(eval $(call dotnet_app,demo,bench/demo))
$(BENCH)/libcompare.so: $(OBJ)/bench/demo/compare.o $(OUT)/lib/libjitunwind.a
	$(call step,LINK)
	$(LINK_SHARED) -Wl,--exclude-libs,ALL -o $@ $^

demo-programs: agent $(BENCH)/libcompare.so build/apps/demo-$(ARCH)-10/.ready \
    $(if $(CROSS),$(ARM64_ROOT)/.ready) \
    $(patsubst %,$(BENCH)/unwinders/%.so,stock_step frame_pointers jitunwind)

JUDGE := $(patsubst %,$(OBJ)/bench/accuracy/%.o,judge records verdict shadow stepper stepper_wrapper one_instruction)
OBSERVER := $(JUDGE) $(patsubst %,$(OBJ)/bench/accuracy/%.o,observer for_managed)
# The harness keeps frame pointers, so that a frame-pointer walk does not fail on the harness's own frames.
$(OBSERVER) $(OBJ)/bench/accuracy/native.o: INCLUDES += -fno-omit-frame-pointer
$(BENCH)/libobserver.so: $(OBSERVER) $(OUT)/lib/libjitunwind.a
$(BENCH)/libpreload.so: $(JUDGE) $(OBJ)/bench/accuracy/preload.o $(OUT)/lib/libjitunwind.a
$(BENCH)/libobserver.so $(BENCH)/libpreload.so:
	$(call step,LINK)
	$(LINK_SHARED) -Wl,--exclude-libs,ALL -o $@ $^

# Programs that call libraries of the corpus.
$(BENCH)/corpus/%: bench/corpus/%.c | $(TOOLCHAIN)
	$(call step,LINK)
	$(TEST_LINK) -O2 $(WARNINGS) -D_GNU_SOURCE -fno-builtin -o $@ $< -lm
$(BENCH)/corpus/libgo.so: bench/corpus/standard_library.go
	$(call step,GO)
	$(GO_BUILD) -buildmode=c-shared -o $@ $<

$(BENCH)/native: $(OBSERVER) $(OBJ)/bench/accuracy/handwritten.o
$(BENCH)/differential: $(OBJ)/base/pe.o
$(OBJ)/bench/accuracy/differential.o: INCLUDES += -I.
$(BENCH)/native $(BENCH)/differential: $(BENCH)/%: $(OBJ)/bench/accuracy/%.o $(OUT)/lib/libjitunwind.a
	$(call step,LINK)
	$(TEST_LINK) -o $@ $(filter %.o,$^) $(filter %.a,$^) -lm

# Each word of a name chooses flags. "bare" code has neither CFI nor symbols.
SHAPES := $(foreach compiler,gcc $(if $(filter gnu,$(LIBC)),clang),$(foreach frame,framed frameless,$(foreach info,cfi bare,\
    $(compiler)-$(frame)-$(info))) $(if $(filter aarch64,$(ARCH)),$(compiler)-pac-cfi $(compiler)-pac-bare))
SHAPE_gcc := $(TARGET_CC)
SHAPE_clang := clang --target=$(ARCH)-linux-gnu
SHAPE_framed := -fno-omit-frame-pointer
SHAPE_frameless := -fomit-frame-pointer
SHAPE_pac := -mbranch-protection=standard
SHAPE_cfi := -fasynchronous-unwind-tables
SHAPE_bare := -fno-asynchronous-unwind-tables -fno-unwind-tables
$(BENCH)/shapes/%.so: bench/accuracy/shapes.c
	$(call step,CC)
	$(foreach word,$(subst -, ,$*),$(SHAPE_$(word))) -O2 -fPIC -c -o $(@:.so=.o) $<
	$(TARGET_CC) -shared $(if $(findstring bare,$*),-s) -Wl,--build-id,-z,lazy -o $@ $(@:.so=.o) -lm

$(BENCH)/throws.so: bench/accuracy/throws.cc
	$(call step,LINK)
	$(CROSS)g++ -O2 -fno-omit-frame-pointer -fPIC -shared -Wl,--build-id -o $@ $<

$(eval $(call dotnet_app,stepped,bench/accuracy/managed))
# The same program as a composite image. The framework keeps the images that Microsoft made.
build/apps/composite-%/.ready: build/apps/stepped-%/.ready
	tools/publish bench/accuracy/managed $(@D) $(subst -, ,$*) -p:SelfContained=false \
	    -p:PublishReadyToRun=true -p:PublishReadyToRunComposite=true
	rm $(@D)/*.json
	test -f $(@D)/stepped.r2r.dll
	find $(<D) -type f ! -name stepped.dll ! -name .ready -exec ln -f -t $(@D) {} +

build/count.so: bench/speed/count.c
	$(call step,LINK)
	cc -O2 -shared -fPIC $(WARNINGS) -o $@ $<

.PHONY: native-workloads accuracy-programs more-runtimes bench-programs
native-workloads: $(addprefix $(BENCH)/,native $(SHAPES:%=shapes/%.so)) $(if $(filter gnu,$(LIBC)),$(BENCH)/throws.so)
accuracy-programs: agent native-workloads $(addprefix $(BENCH)/,libobserver.so libpreload.so corpus/c_library)
ifeq ($(LIBC),musl)
accuracy-programs: $(filter-out $(GLIBC_UNWINDERS),$(UNWINDERS)) $(OUT)/apps/stepped/.ready
else
accuracy-programs: $(UNWINDERS) $(addprefix $(BENCH)/,differential corpus/libraries corpus/libgo.so) \
    build/apps/stepped-$(ARCH)-10/.ready
# The benchmark needs these too, but `make test` does not.
more-runtimes: $(foreach name,stepped composite,$(patsubst %,build/apps/$(name)-$(ARCH)-%/.ready,8 10)) \
    $(if $(if $(CROSS),$(THOROUGH),native),build/apps/stepped-$(ARCH)-11/.ready)
endif
bench-programs: dropin-programs speed-programs accuracy-programs build/count.so \
    $(if $(CROSS),$(ARM64_ROOT)/.ready build/arm64-kernel/.ready)

$(eval $(call dotnet_app,service,bench/overhead))

build/dotnet-trace/dotnet-trace:
	$(call step,FETCH)
	dotnet tool install dotnet-trace --version 10.0.750501 --tool-path $(@D) >/dev/null

.PHONY: overhead-programs
overhead-programs: agent $(MANAGED) $(patsubst %,build/apps/service-%-10/.ready,$(sort aarch64 $(ARCH))) \
    build/dotnet-trace/dotnet-trace $(ARM64_ROOT)/.ready build/arm64-kernel/.ready
