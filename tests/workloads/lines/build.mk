# A generated program whose lines and inlined methods are known.
$(GENERATED)/Sites.cs: tests/workloads/lines/sites.py
	$(call step,GENERATE)
	python3 $< >$@

$(eval $(call dotnet_app,lines,tests/workloads/lines,$(GENERATED)/Sites.cs tests/workloads/lines/embedded/embedded.csproj))

ifeq ($(LIBC),musl)
workloads: $(if $(THOROUGH),$(OUT)/apps/lines/.ready)
else
workloads: $(patsubst %,build/apps/lines-$(ARCH)-%/.ready,10 $(if $(if $(CROSS),$(THOROUGH),native),8) $(if $(THOROUGH),6 9 11))
endif
