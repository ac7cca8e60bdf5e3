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
$(OBJ)/libjitunwind/walk/fast.o: INCLUDES += $(if $(filter clang,$(TARGET_CC)),,-fno-ivopts)
$(LIBRARY_OBJECTS): | $(SRC)/capstone/.ready

# $(call combine,PATTERN) makes one object in which only the matching symbols are global, so that
# our capstone never meets a program's own.
combine = $(CROSS)ld -r -o $@ $^ && $(CROSS)objcopy --wildcard --keep-global-symbol='$(1)' $@

$(OBJ)/jitunwind.o: $(LIBRARY_PARTS)
	$(call combine,jitunwind_*)

.PHONY: library
library: $(addprefix $(OUT)/,lib/libjitunwind.a lib/libjitunwind.so include/jitunwind.h \
    lib/pkgconfig/jitunwind.pc)

$(OUT)/lib/libjitunwind.a: $(OBJ)/jitunwind.o
	@mkdir -p $(@D)
	rm -f $@ && $(CROSS)ar rcsD $@ $^

$(OUT)/lib/libjitunwind.so: $(OBJ)/jitunwind.o libjitunwind/jitunwind.map
	@mkdir -p $(@D)
	$(LINK_SHARED) -Wl,-soname,$(@F).0,--version-script,libjitunwind/jitunwind.map -o $@.0 $< \
	    -pthread -ldl
	ln -sf $(@F).0 $@

$(OUT)/include/jitunwind.h: libjitunwind/include/jitunwind.h
	install -D -m 644 $< $@

$(OUT)/lib/pkgconfig/jitunwind.pc: libjitunwind/jitunwind.pc.in libjitunwind/include/jitunwind.h
	@mkdir -p $(@D)
	sed 's/@VERSION@/$(VERSION)/' $< >$@
