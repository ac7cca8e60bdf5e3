# A generated tree of async methods, for tests/e2e/test_async.py.
$(GENERATED)/Awaits.cs: tests/workloads/awaits/await_tree.py
	$(call step,GENERATE)
	python3 $< >$@

$(eval $(call dotnet_app,awaits,tests/workloads/awaits,$(GENERATED)/Awaits.cs))

ifeq ($(LIBC),gnu)
workloads: $(call apps,awaits-10 $(if $(if $(CROSS),$(THOROUGH),native),awaits-8) $(if $(THOROUGH),awaits-6 awaits-11))
else ifdef THOROUGH
workloads: $(OUT)/apps/awaits/.ready
endif
