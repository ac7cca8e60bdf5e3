# A stand-in for Alpine: Debian's musl without symbols or unwind tables, and what CoreCLR needs to
# run on it. Test programs for musl use that copy as their ELF interpreter.
ifeq ($(LIBC)-$(HOST_LIBC),musl-gnu)
DEBIAN_LIBRARIES := $(if $(CROSS),$(ARM64_ROOT))
STAND_IN := $(OUT)/musl
LOADER := $(STAND_IN)/ld-musl-$(ARCH).so.1
GLIBC_LOADER := $(if $(filter aarch64,$(ARCH)),ld-linux-aarch64.so.1,ld-linux-x86-64.so.2)
TEST_LINK := $(LINK) -Wl,--dynamic-linker=$(CURDIR)/$(LOADER)

$(LOADER): $(call objects,tests/musl/shim.c)
	$(call step,LINK)
	$(LINK_SHARED) -o $(@D)/shim.so $^
	$(TARGET_CC) -shared -o $(@D)/$(GLIBC_LOADER) -x c /dev/null
	cp $(addprefix $(DEBIAN_LIBRARIES),/usr/lib/$(ARCH)-linux-gnu/libstdc++.so.6 \
	    /lib/$(ARCH)-linux-gnu/libgcc_s.so.1 /lib/$(ARCH)-linux-gnu/libz.so.1) $(@D)/
	$(CROSS)strip -R .eh_frame -R .eh_frame_hdr -R .gnu_debuglink -o $@ \
	    $(DEBIAN_LIBRARIES)/lib/$(ARCH)-linux-musl/libc.so 2>/dev/null

# On x86-64 an application has Microsoft's musl runtime. On ARM64 it has the glibc runtime, which
# musl's loader starts.
$(OUT)/apps/%/.ready: $(if $(filter aarch64,$(ARCH)),build/apps/%-$(ARCH)-10/.ready,\
    build/apps/%-$(ARCH).musl-10/.ready) $(LOADER)
	rm -rf $(@D)
	$(call step,COPY)
	find $(<D) -type f ! -name $* ! -name .ready -exec ln -t $(@D) {} +
	patchelf --set-interpreter $(CURDIR)/$(LOADER) --output $(@D)/$* $(<D)/$*
	touch $@
else
TEST_LINK := $(LINK)
endif
