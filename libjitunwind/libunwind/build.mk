# The drop-in: a complete installation of the patched libunwind, with libjitunwind linked into
# libunwind.so, the library that unwinds the local process.
PATCHED := $(DEPS)/install-libunwind
DROPIN := $(OUT)/lib/jitunwind
PROVIDER := $(call objects,$(wildcard libjitunwind/libunwind/*.c))
# These go only in the shared libraries, for programs that were linked against a distribution's libunwind.
PACKAGED := $(OBJ)/libjitunwind/libunwind/packaged
VERSIONS := libjitunwind/libunwind/packaged/versions.map
$(PACKAGED)/%.o: INCLUDES := -isystem $(PATCHED)/include -Ilibjitunwind
$(patsubst %,$(PACKAGED)/%.o,unwind ptrace coredump): $(PATCHED)/.ready
# Like the library's own walk, a step must keep to 1.5 KiB of the stack.
$(PROVIDER): INCLUDES := -isystem $(PATCHED)/include $(LIBRARY_INCLUDES) -fno-stack-protector
$(PROVIDER): $(PATCHED)/.ready

$(OBJ)/dropin.o: $(LIBRARY_PARTS) $(PROVIDER)
	$(call step,LINK)
	$(call combine,_U_dyn_provider_*)

.PHONY: dropin
dropin: $(DROPIN)/libunwind.so.8 $(DROPIN)/libunwind-$(ARCH).so.8 \
    $(LIBUNWIND_EXTRAS:%=$(DROPIN)/libunwind-%.so.0)

with_versions = $(PACKAGED)/$(1).o -Xlinker --version-script=$(VERSIONS)
# $(call link_dropin,NAME,LIBRARIES) makes NAME.so from NAME.a, and the links to it.
link_dropin = $(LINK_SHARED) -Wl,-soname,$(@F),-rpath,'$$ORIGIN' -o $@ \
    -Wl,--whole-archive $(@D)/$(1).a -Wl,--no-whole-archive $(2) && ln -sf $(@F) $(@D)/$(1).so

$(DROPIN)/libunwind.so.8: $(PATCHED)/.ready $(OBJ)/dropin.o $(PACKAGED)/unwind.o $(VERSIONS)
	$(call step,LINK)
	mkdir -p $(@D)/pkgconfig $(OUT)/include/jitunwind
	cp $(PATCHED)/include/libunwind*.h $(OUT)/include/jitunwind/
	cp -P $(PATCHED)/lib/*.a $(@D)/
	$(CROSS)ar rcsD $(@D)/libunwind.a $(OBJ)/dropin.o
	for file in $(PATCHED)/lib/pkgconfig/*.pc; do \
	    sed -e 's|^prefix=.*|prefix=$${pcfiledir}/../../..|' -e '/^\(lib\|include\)dir=/s|$$|/jitunwind|' \
	        -e '/^Libs.private:/s|$$|-pthread -ldl -Wl,--eh-frame-hdr|' $$file >$(@D)/pkgconfig/$${file##*/}; done
	$(call link_dropin,libunwind,$(call with_versions,unwind) -pthread -ldl)

$(DROPIN)/libunwind-$(ARCH).so.8: $(DROPIN)/libunwind.so.8
	$(call step,LINK)
	$(call link_dropin,libunwind-$(ARCH),$^ -pthread)
	ln -sf $(@F) $(@D)/libunwind-generic.so

$(DROPIN)/libunwind-ptrace.so.0 $(DROPIN)/libunwind-coredump.so.0: $(DROPIN)/libunwind-%.so.0: $(PACKAGED)/%.o
$(DROPIN)/libunwind-%.so.0: $(DROPIN)/libunwind-$(ARCH).so.8 $(DROPIN)/libunwind.so.8
	$(call step,LINK)
	$(call link_dropin,libunwind-$*,$(if $(filter %.o,$^),$(call with_versions,$*)) $(filter %.so.8,$^))
