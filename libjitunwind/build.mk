LIBRARY_SOURCES := $(filter-out libjitunwind/libunwind/%,$(wildcard libjitunwind/*/*.c \
    libjitunwind/arch/$(ARCH)/*.S libjitunwind/os/$(LIBC)/*.c))
LIBRARY_OBJECTS := $(call objects,$(LIBRARY_SOURCES))
PROVIDER := $(call objects,libjitunwind/libunwind/provider.c)
LIBRARY_PARTS := $(LIBRARY_OBJECTS) $(capstone_OBJECTS) $(DEPS)/cfi.o
PUBLIC_INCLUDES := -Ilibjitunwind/include
LIBRARY_INCLUDES := $(PUBLIC_INCLUDES) $(addprefix -Ilibjitunwind/,. arch/$(ARCH) os/$(LIBC)) \
    -isystem $(SRC)/capstone/include -idirafter $(SRC)/libunwind/include
PATCHED := $(DEPS)/install-libunwind
VERSION := $(shell sed -n 's/^\#define JITUNWIND_VERSION "\(.*\)"/\1/p' libjitunwind/include/jitunwind.h)

$(LIBRARY_OBJECTS): INCLUDES := $(LIBRARY_INCLUDES)
$(LIBRARY_OBJECTS): | $(SRC)/capstone/.ready $(SRC)/libunwind/.ready
$(PROVIDER): INCLUDES := -isystem $(PATCHED)/include $(LIBRARY_INCLUDES)
$(PROVIDER): $(PATCHED)/.ready

# $(call combine,PATTERN) makes one object in which only the matching symbols are global, so that
# our capstone and parser never meet a program's own.
combine = $(CROSS)ld -r -o $@ $^ && $(CROSS)objcopy --wildcard --keep-global-symbol='$(1)' $@

$(DEPS)/cfi.o: $(libunwind_OBJECTS)
	$(CROSS)ld -r --gc-sections -u unw_cfi_row -o $@ $^
	$(CROSS)objcopy --keep-global-symbol=unw_cfi_row --strip-unneeded $@

$(OBJ)/jitunwind.o: $(LIBRARY_PARTS)
	$(call combine,jitunwind_*)

$(OBJ)/dropin.o: $(LIBRARY_PARTS) $(PROVIDER)
	$(call combine,_U_dyn_provider_*)

.PHONY: library dropin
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

# The patched libunwind, with the library inside it.
DROPIN := $(OUT)/lib/jitunwind
dropin: $(DROPIN)/libunwind.so.8

$(DROPIN)/libunwind.so.8: $(PATCHED)/.ready $(OBJ)/dropin.o
	mkdir -p $(@D) $(OUT)/include/jitunwind
	cp $(PATCHED)/include/libunwind*.h $(OUT)/include/jitunwind/
	cp $(PATCHED)/lib/libunwind.a $(@D)/
	$(CROSS)ar rcsD $(@D)/libunwind.a $(OBJ)/dropin.o
	$(LINK_SHARED) -Wl,-soname,$(@F) -o $@ -Wl,--whole-archive $(@D)/libunwind.a \
	    -Wl,--no-whole-archive -pthread -ldl
	ln -sf $(@F) $(@D)/libunwind.so
