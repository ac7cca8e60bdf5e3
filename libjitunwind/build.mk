# libjitunwind: the static and shared libraries, and the files that are installed with them.
LIBRARY_SOURCES := $(filter-out libjitunwind/libunwind/%,$(wildcard libjitunwind/*/*.c \
    libjitunwind/arch/$(ARCH)/*.S libjitunwind/os/$(LIBC)/*.c))
LIBRARY_OBJECTS := $(call objects,$(LIBRARY_SOURCES))
LIBRARY_PARTS := $(LIBRARY_OBJECTS) $(capstone_OBJECTS)
PUBLIC_INCLUDES := -Ilibjitunwind/include
LIBRARY_INCLUDES := $(PUBLIC_INCLUDES) $(addprefix -Ilibjitunwind/,. arch/$(ARCH) os/$(LIBC)) -I. \
    -isystem $(SRC)/capstone/include
VERSION := $(shell sed -n 's/^\#define JITUNWIND_VERSION "\(.*\)"/\1/p' libjitunwind/include/jitunwind.h)

$(LIBRARY_OBJECTS): INCLUDES := $(LIBRARY_INCLUDES)
# GCC's own choice of loop counters makes these loops a fifth longer.
$(OBJ)/libjitunwind/walk/fast.o: INCLUDES += $(if $(IS_CLANG),,-fno-ivopts)
# A walk's outer frames lie on the interrupted thread's stack, where they may take only 1.5 KiB, and its
# loops count every instruction. The code that parses unwind data and instructions keeps the protector.
$(filter $(addprefix $(OBJ)/libjitunwind/,api/public.o modules/% os/% registry/% walk/%),$(LIBRARY_OBJECTS)): \
    INCLUDES += -fno-stack-protector
# These are on no walk's path.
$(filter $(addprefix $(OBJ)/libjitunwind/,check/% sources/%),$(LIBRARY_OBJECTS)): INCLUDES += $(filter -Os,$(FOR_SIZE))
$(LIBRARY_OBJECTS): | $(SRC)/capstone/.ready

# $(call combine,PATTERN) makes one object in which only the matching symbols are global, so that
# our copy of capstone cannot clash with a program's own.
combine = $(CROSS)ld -r -o $@ $^ && $(CROSS)objcopy --wildcard --keep-global-symbol='$(1)' $@

$(OBJ)/jitunwind.o: $(LIBRARY_PARTS)
	$(call step,LINK)
	$(call combine,jitunwind_*)

# The same library for the command, which starts it only when it is needed; cli/build.mk says why.
$(OBJ)/jitunwind-without-constructor.o: $(filter-out %/constructor.o,$(LIBRARY_PARTS))
	$(call step,LINK)
	$(call combine,jitunwind_*)

# The same library for the agent.
$(OBJ)/jitunwind-native.o: $(LIBRARY_OBJECTS) $(NATIVE_CAPSTONE)
	$(call step,LINK)
	$(call combine,jitunwind_*)

.PHONY: library
library: $(addprefix $(OUT)/,lib/libjitunwind.a lib/libjitunwind.so include/jitunwind.h \
    lib/pkgconfig/jitunwind.pc lib/cmake/jitunwind/jitunwindConfig.cmake \
    lib/cmake/jitunwind/jitunwindConfigVersion.cmake share/man/man3/jitunwind.3)

$(OUT)/lib/libjitunwind.a: $(OBJ)/jitunwind.o
	$(call step,AR)
	rm -f $@ && $(CROSS)ar rcsD $@ $^

$(OUT)/lib/libjitunwind.so: $(OBJ)/jitunwind.o libjitunwind/jitunwind.map
	$(call step,LINK)
	$(LINK_SHARED) -Wl,-soname,$(@F).0,--version-script,libjitunwind/jitunwind.map -o $@.0 $< \
	    -pthread -ldl
	ln -sf $(@F).0 $@

$(OUT)/include/jitunwind.h: libjitunwind/include/jitunwind.h
	$(call step,COPY)
	install -m 644 $< $@

$(OUT)/lib/pkgconfig/jitunwind.pc: libjitunwind/jitunwind.pc.in libjitunwind/include/jitunwind.h
	$(call step,GENERATE)
	sed 's/@VERSION@/$(VERSION)/' $< >$@

$(OUT)/lib/cmake/jitunwind/%: libjitunwind/cmake/%.in libjitunwind/include/jitunwind.h
	$(call step,GENERATE)
	sed 's/@VERSION@/$(VERSION)/' $< >$@

# This writes a page for each function too.
$(OUT)/share/man/man3/jitunwind.3: libjitunwind/include/jitunwind.h tools/man-pages.awk
	$(call step,GENERATE)
	rm -f $(@D)/*.3
	awk -v directory=$(@D) -v version=$(VERSION) -f tools/man-pages.awk $<
