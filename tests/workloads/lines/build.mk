# A generated program whose lines and inlined methods are known.
$(GENERATED)/Sites.cs: tests/workloads/lines/sites.py
	$(call step,GENERATE)
	python3 $< >$@

$(eval $(call dotnet_app,lines,tests/workloads/lines,$(GENERATED)/Sites.cs tests/workloads/lines/embedded/embedded.csproj))

# `make test` takes .NET 10 on ARM64 and .NET 8 on the host, which store their debug information differently.
LINES_VERSIONS := $(if $(THOROUGH),6 8 9 10 11,$(if $(filter aarch64,$(ARCH)),10) $(if $(CROSS),,8))
ifeq ($(LIBC),musl)
workloads: $(if $(THOROUGH),$(OUT)/apps/lines/.ready)
else
workloads: $(LINES_VERSIONS:%=build/apps/lines-$(ARCH)-%/.ready)
endif
