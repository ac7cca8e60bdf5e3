# The programs, libraries and .NET applications that the tests run. tests/run builds them.
TEST_INCLUDES := $(PUBLIC_INCLUDES) -I. -Ibench/include
TEST_BIN := $(OUT)/tests
WORKLOAD_OBJECTS := $(call objects,$(wildcard tests/workloads/*/*.c tests/programs/*.c tests/programs/*/*.c))
$(WORKLOAD_OBJECTS): INCLUDES := $(TEST_INCLUDES) -isystem $(PATCHED)/include
$(WORKLOAD_OBJECTS): | $(PATCHED)/.ready

$(GENERATED)/CallTree.cs: tests/workloads/calltree/tree.py
	$(call step,GENERATE)
	python3 $< >$@

$(eval $(call dotnet_app,calltree,tests/workloads/calltree,$(GENERATED)/CallTree.cs))
$(eval $(call dotnet_app,scenarios,tests/workloads/scenarios))
$(eval $(call dotnet_app,hostile,tests/workloads/hostile))
$(eval $(call dotnet_app,bundled,tests/workloads/bundled))
$(eval $(call dotnet_app,web,tests/workloads/web))
$(eval $(call dotnet_app,totals,tests/workloads/totals,$(MANAGED) $(wildcard tests/workloads/package/*)))

# The tests decode with pprof's own schema, from Debian's package.
PPROF_SCHEMA := /usr/share/gocode/src/github.com/google/pprof/proto
$(GENERATED)/python/profile_pb2.py: tests/e2e/push_api.proto
	$(call step,GENERATE)
	protoc --python_out=$(@D) -Itests/e2e -I$(PPROF_SCHEMA) push_api.proto profile.proto

$(TEST_BIN)/libprobe.so: $(call objects,tests/workloads/calltree/probe.c) $(OUT)/lib/libjitunwind.a
	$(call step,LINK)
	$(LINK_SHARED) -Wl,--exclude-libs,ALL -o $@ $^

$(TEST_BIN)/libhelper.so: $(call objects,tests/workloads/scenarios/helper.c) \
    $(OUT)/lib/libjitunwind.a $(DROPIN)/libunwind.so.8
	$(call step,LINK)
	$(LINK_SHARED) -Wl,--exclude-libs,ALL,-rpath,'$$ORIGIN/../lib/jitunwind' -o $@ $^

$(TEST_BIN)/named-one.so $(TEST_BIN)/named-two.so: $(TEST_BIN)/named-%.so: tests/programs/named.c
	$(call step,LINK)
	$(TARGET_CC) -O2 -fPIC -shared -Wl,--build-id -DNAME=work_$* -o $@ $<

$(TEST_BIN)/named-bare.so: tests/programs/named.c
	$(call step,LINK)
	$(TARGET_CC) -O2 -fPIC -shared -s -fno-asynchronous-unwind-tables -fno-unwind-tables -o $@ $<

.PHONY: workloads
workloads: agent $(TEST_BIN)/libprobe.so $(TEST_BIN)/libhelper.so $(TEST_BIN)/tracer.so \
    $(GENERATED)/python/profile_pb2.py
ifeq ($(LIBC),musl)
workloads: $(patsubst %,$(OUT)/apps/%/.ready,calltree scenarios totals)
else
# Each .NET application takes seconds to build, so those for the long forms wait for THOROUGH=1.
APPS := calltree-10 scenarios-8 scenarios-10 totals-10 web-10
NATIVE_APPS := bundled-10 calltree-6 calltree-8 calltree-11 scenarios-6 totals-6 totals-8 totals-11
THOROUGH_APPS := calltree-9 hostile-8 totals-9 web-8
# $(call apps,NAME-VERSION...)
apps = $(foreach app,$(1),build/apps/$(subst -,-$(ARCH)-,$(app))/.ready)
workloads: $(patsubst %,$(TEST_BIN)/named-%.so,one two bare) $(call apps,$(APPS) \
    $(if $(if $(CROSS),$(THOROUGH),native),$(NATIVE_APPS)) $(if $(THOROUGH),$(THOROUGH_APPS)))
endif

include $(wildcard tests/workloads/*/build.mk)

UNIT_OBJECTS := $(call objects,$(wildcard tests/unit/*.c))
UNIT_AGENT := $(filter-out $(OBJ)/jitunwind-native.o $(OBJ)/agent/entry/%,$(AGENT_PARTS))
# Criterion's headers are the same for every architecture.
CRITERION := $(if $(CROSS),$(ARM64_ROOT))/usr
$(UNIT_OBJECTS): INCLUDES := $(TEST_INCLUDES) $(AGENT_INCLUDES) -isystem $(PATCHED)/include \
    -idirafter $(CRITERION)/include
$(UNIT_OBJECTS): | $(AGENT_HEADERS) $(PATCHED)/.ready $(if $(CROSS),$(ARM64_ROOT)/.ready)

$(TEST_BIN)/unit: $(UNIT_OBJECTS) $(UNIT_AGENT) $(OUT)/lib/libjitunwind.so $(DROPIN)/libunwind.so.8
	$(call step,LINK)
	$(LINK) -Wl,--no-gc-sections,--allow-shlib-undefined $(USE_BOTH) \
	    -o $@ $^ $(CRITERION)/lib/$(ARCH)-linux-gnu/libcriterion.so

$(TEST_BIN)/plugin-%.so: tests/programs/plugin.c
	$(call step,LINK)
	$(TARGET_CC) -O2 -fPIC -shared -fomit-frame-pointer -Wl,--build-id -DFRAME_SIZE=$* -o $@ $<

$(TEST_BIN)/plugin-%-no-id.so: tests/programs/plugin.c
	$(call step,LINK)
	$(TARGET_CC) -O2 -fPIC -shared -fomit-frame-pointer -Wl,--build-id=none -DFRAME_SIZE=$* -o $@ $<

$(OBJ)/tests/programs/sampled.o: INCLUDES += $(if $(filter aarch64,$(ARCH)),-mbranch-protection=pac-ret)
$(TEST_BIN)/sampled: $(OBJ)/tests/programs/sampled.o $(OUT)/lib/libjitunwind.a
	$(call step,LINK)
	$(TEST_LINK) -rdynamic -o $@ $^

USE_BOTH := -Wl,-rpath,'$$ORIGIN/../lib:$$ORIGIN/../lib/jitunwind'
$(TEST_BIN)/hazards: $(call objects,$(wildcard tests/programs/hazards/*.c)) \
    $(OUT)/lib/libjitunwind.so $(DROPIN)/libunwind.so.8
	$(call step,LINK)
	$(TEST_LINK) $(USE_BOTH) -o $@ $^ -pthread -ldl

# This program calls the library's internal functions, and compares their results with stock libunwind's.
SURVEY_OBJECTS := $(call objects,$(wildcard tests/programs/survey/*.c))
$(SURVEY_OBJECTS): INCLUDES := $(LIBRARY_INCLUDES) -isystem $(STOCK)/include
$(SURVEY_OBJECTS): | $(STOCK)/.ready $(SRC)/capstone/.ready
$(TEST_BIN)/survey: $(SURVEY_OBJECTS) $(LIBRARY_PARTS)
	$(call step,LINK)
	$(LINK) -o $@ $^ $(STOCK)/lib/libunwind.a

$(TEST_BIN)/copies: $(OBJ)/tests/programs/copies.o
	$(call step,LINK)
	$(TEST_LINK) -rdynamic -o $@ $^

$(TEST_BIN)/blocked: $(OBJ)/tests/programs/blocked.o $(OUT)/lib/libjitunwind.a
	$(call step,LINK)
	$(LINK) -static -s -Wl,--eh-frame-hdr -o $@ $^ $(HIDE_STATIC_WARNINGS)

$(TEST_BIN)/hidden.so: $(OBJ)/tests/programs/hidden.o $(DROPIN)/libunwind.so.8
	$(call step,LINK)
	$(LINK_SHARED) -Wl,--exclude-libs,ALL -o $@ $< $(DROPIN)/libunwind.a

# Node.js supplies the addon's undefined symbols.
$(TEST_BIN)/sampler.node: $(OBJ)/tests/workloads/node/sampler.o $(DROPIN)/libunwind.so.8
	$(call step,LINK)
	$(LINK) -shared $(USE_BOTH) -o $@ $^

build/arm64-node/.ready:
	$(call step,FETCH)
	tools/sysroot $(@D) nodejs

.PHONY: other-profilers
other-profilers: dropin dropin-programs $(DEBIAN)/.ready $(TEST_BIN)/sampler.node $(if $(CROSS),build/arm64-node/.ready)
other-profilers: $(DEPS)/libunwind-tests/.ready $(if $(filter aarch64,$(ARCH)),$(DEPS)/libprofiler.so.0)

# Programs without CoreCLR, for `record`. The call tree's C++ needs no C++ library, so it links with musl.
TREES := $(GENERATED)/trees
$(addprefix $(TREES)/,tree.cc tree.js tree.erl Tree.java Tree.cs): tests/workloads/trees/trees.py
	$(call step,GENERATE)
	python3 $< $@

$(TEST_BIN)/tree: $(TREES)/tree.cc $(LOADER)
	$(call step,LINK)
	$(CROSS)g++ -O2 -fPIE -fno-exceptions -c -o $@.o $<
	$(TEST_LINK) -o $@ $@.o

$(TEST_BIN)/recorded: $(OBJ)/tests/programs/recorded.o $(LOADER)
	$(call step,LINK)
	$(TEST_LINK) -o $@ $< -pthread

$(TREES)/tree.beam: $(TREES)/tree.erl
	$(call step,ERLC)
	erlc -o $(@D) $<

$(TREES)/Tree.class: $(TREES)/Tree.java
	$(call step,JAVAC)
	javac $<

$(eval $(call dotnet_app,trees,tests/workloads/trees,$(TREES)/Tree.cs))

build/arm64-erlang/.ready:
	$(call step,FETCH)
	tools/sysroot $(@D) erlang-base

.PHONY: recorded-programs
workloads: recorded-programs
recorded-programs: $(TEST_BIN)/tree $(TEST_BIN)/recorded
ifeq ($(LIBC),gnu)
recorded-programs: $(TREES)/tree.js $(TREES)/tree.beam \
    $(if $(CROSS),$(if $(THOROUGH),build/arm64-node/.ready build/arm64-erlang/.ready),\
    $(TREES)/Tree.class build/apps/trees-$(ARCH)-10/.ready)
endif

$(TEST_BIN)/libhost.so: $(addprefix $(OBJ)/tests/workloads/hostile/,host.o fragile.o)
$(TEST_BIN)/tracer.so: $(OBJ)/tests/programs/tracer.o
$(TEST_BIN)/libhost.so $(TEST_BIN)/tracer.so:
	$(call step,LINK)
	$(LINK_SHARED) -o $@ $^

# musl cannot load a Go library.
$(TEST_BIN)/libgowork.so: tests/workloads/hostile/work.go
	$(call step,GO)
	$(GO_BUILD) -buildmode=c-shared -o $@ $<

$(TEST_BIN)/faulty-agent.so: $(AGENT_PARTS) $(OBJ)/tests/programs/faults.o
	$(call step,LINK)
	$(LINK_SHARED) -Wl,-z,nodelete,--version-script,agent/agent.map -o $@ $^ \
	    $(foreach name,malloc calloc realloc peek_process queue_drain jitunwind_capture,-Xlinker --wrap=$(name))

$(TEST_BIN)/races: $(OUT)/lib/libjitunwind.a
$(TEST_BIN)/deny $(TEST_BIN)/races: $(TEST_BIN)/%: $(OBJ)/tests/programs/%.o
	$(call step,LINK)
	$(LINK) -o $@ $< $(filter %.a,$^)

.PHONY: hosts
hosts: agent $(addprefix $(TEST_BIN)/,libhost.so plugin-200.so plugin-400.so) \
    $(foreach name,hostile web,$(if $(LOADER),$(OUT)/apps/$(name),build/apps/$(name)-$(ARCH)-10)/.ready) \
    $(if $(filter gnu,$(LIBC)),$(TEST_BIN)/faulty-agent.so $(TEST_BIN)/libgowork.so command) \
    $(if $(filter $(HOST_TARGET),$(TARGET)),$(TEST_BIN)/deny $(GENERATED)/python/profile_pb2.py) \
    $(if $(CROSS),$(ARM64_ROOT)/.ready build/arm64-kernel/.ready build/arm64-old-kernel/.ready)

# signal-reach.o holds all the code that the signal-safe calls and the agent's handlers can reach, by a
# call or through a pointer. A test checks that its undefined symbols are all async-signal-safe.
SIGNAL_ROOTS := walk_backtrace walk_capture walk_frames walk_single_step walk_quick_step \
    lookup_object lookup_code lookup_function query_rule_at stats_get quick_decode_arm64 quick_decode_x64 \
    $(addprefix jitunwind_,backtrace capture walk lookup find_function rule_at get_stats version end_name source_name) \
    arena_malloc arena_calloc arena_realloc arena_free format_nothing \
    cpu_handle_signal hold_back intercept_sigaction repair_hijack async_trace
$(TEST_BIN)/signal-reach.o: $(AGENT_OBJECTS) $(LIBRARY_PARTS)
	$(call step,LINK)
	$(CROSS)ld -r --unique='.text.*' --unique='.data.*' -o $@.all $^
	$(CROSS)objcopy --strip-debug -R '.init_array*' $(SIGNAL_ROOTS:%=--globalize-symbol=%) $@.all
	$(CROSS)ld -r --gc-sections $(SIGNAL_ROOTS:%=--require-defined=%) -o $@ $@.all

.PHONY: unit-tests target-tests
unit-tests: $(addprefix $(TEST_BIN)/,unit plugin-200.so plugin-400.so)
target-tests: all $(LOADER) $(addprefix $(TEST_BIN)/,sampled blocked hazards copies hidden.so plugin-200.so plugin-400.so \
    plugin-600-no-id.so plugin-400-no-id.so signal-reach.o) \
    $(if $(filter gnu,$(LIBC)),$(BENCH)/throws.so $(TEST_BIN)/survey) $(if $(CROSS),$(ARM64_ROOT)/.ready)

SPEEDSCOPE := speedscope-1.25.0
SPEEDSCOPE_SUM := 2831f1e0d26df914b477e522d78b8485511495a6af81a0b88158f8b48f9e0d03
build/speedscope/file-format-schema.json:
	$(call step,FETCH)
	cd $(@D) && npm pack --silent $(subst -,@,$(SPEEDSCOPE)) >/dev/null
	echo "$(SPEEDSCOPE_SUM)  $(@D)/$(SPEEDSCOPE).tgz" | sha256sum --check --quiet
	tar --extract --to-stdout --file $(@D)/$(SPEEDSCOPE).tgz package/dist/release/$(@F) >$@

# The Firefox Profiler's own reader, which has no dependencies.
FIREFOX_READER_VERSION := 0.10.0
FIREFOX_READER_SUM := 41a25d3ef0c1131f5286eb098489f2868d7b9a627424023fc6e7aff9a33f85e2
FIREFOX_READER := build/firefox-reader/firefox-devtools-profiler-cli-$(FIREFOX_READER_VERSION).tgz
build/firefox-reader/package/package.json:
	$(call step,FETCH)
	cd $(dir $(FIREFOX_READER)) && npm pack --silent @firefox-devtools/profiler-cli@$(FIREFOX_READER_VERSION) >/dev/null
	echo "$(FIREFOX_READER_SUM)  $(FIREFOX_READER)" | sha256sum --check --quiet
	tar --extract --touch --directory $(dir $(FIREFOX_READER)) --file $(FIREFOX_READER)

# clang-tidy is slow, so a file is checked again only when it or one of its headers has changed. Its
# static analyzer takes nine tenths of the time, so the goal `tidy` leaves that to the goal `analyzer`.
TIDY_SOURCES := $(shell find base libjitunwind profile agent cli bench examples fuzz tests -name '*.c' \
    -not -path '*/os/musl/*')
TIDY_FLAGS := -std=gnu11 -D_GNU_SOURCE -isystem $(PATCHED)/include $(LIBRARY_INCLUDES) $(AGENT_INCLUDES) \
    -isystem $(OBJ) $(BENCH_INCLUDES) $(PEER_FLAGS)
TIDY_HEADERS := $(AGENT_HEADERS) $(OBJ)/system_calls.inc $(SRC)/capstone/.ready $(PATCHED)/.ready $(DEBIAN)/.ready
# $(call run_tidy,OPTIONS)
define run_tidy
$(call step,TIDY)
clang-tidy --quiet $(1) $< -- $(TIDY_FLAGS) 2>&1 | sed '/warnings\? generated/d'
$(TARGET_CC) $(TIDY_FLAGS) -MM -MP -MT $@ -MF $(@:.passed=.d) $<
touch $@
endef
$(OBJ)/tidy/%.passed: %.c .clang-tidy | $(TIDY_HEADERS)
	$(call run_tidy,'--checks=-clang-analyzer-*')
$(OBJ)/analyzer/%.passed: %.c .clang-tidy | $(TIDY_HEADERS)
	$(call run_tidy)

.PHONY: tidy analyzer tidy-flags
tidy: $(TIDY_SOURCES:%.c=$(OBJ)/tidy/%.passed)
analyzer: $(TIDY_SOURCES:%.c=$(OBJ)/analyzer/%.passed)
# For running clang-tidy by hand.
tidy-flags: $(TIDY_HEADERS)
	@echo $(TIDY_FLAGS)
