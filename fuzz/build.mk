# Built with VARIANT=fuzz.
FUZZ_SOURCES := $(wildcard fuzz/*.c)
FUZZ_AGENT := $(call objects,$(wildcard agent/util/*.c) $(addprefix agent/,settings.c \
    profile/objects.c clr/event.c clr/code_header.c clr/xdata.c clr/ready_to_run.c))
$(call objects,$(FUZZ_SOURCES)): INCLUDES := $(LIBRARY_INCLUDES) -Iagent

$(OUT)/fuzz/%: $(OBJ)/fuzz/%.o $(FUZZ_AGENT) $(LIBRARY_PARTS)
	@mkdir -p $(@D)
	$(LINK) -fsanitize=fuzzer -o $@ $^

.PHONY: fuzzers
fuzzers: $(FUZZ_SOURCES:%.c=$(OUT)/%)
