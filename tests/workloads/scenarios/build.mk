# The benchmark's service, in which tests/e2e/test_runtime_time.py counts the samples that have no name.
ifeq ($(LIBC),gnu)
workloads: $(if $(THOROUGH),$(call apps,service-8 service-10))
endif
