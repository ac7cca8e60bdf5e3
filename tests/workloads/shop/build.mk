# The cookbook's service, whose source is in examples/shop.
$(eval $(call dotnet_app,shop,examples/shop))
ifneq ($(LIBC),musl)
workloads: $(if $(if $(CROSS),$(THOROUGH),native),build/apps/shop-$(ARCH)-10/.ready)
endif
