# Built with VARIANT=fuzz.
FUZZ_SOURCES := $(wildcard fuzz/*.c)
FUZZ_AGENT := $(call objects,$(wildcard agent/util/*.c) $(wildcard agent/settings/*.c) \
    $(addprefix agent/,$(addprefix profile/,build_id.c comments.c function_starts.c symbols.c labels.c types.c catalog.c profile.c) \
    $(addprefix export/,formats.c folded.c gzip.c pprof.c speedscope.c html.c) clr/event.c clr/code_header.c clr/xdata.c clr/ready_to_run.c)) \
    $(DEPS)/pprof.pb-c.o $(protobuf-c_OBJECTS) $(zlib_OBJECTS) $(cjson_OBJECTS)
$(call objects,$(FUZZ_SOURCES)): INCLUDES := $(LIBRARY_INCLUDES) -Iagent

$(OUT)/fuzz/%: $(OBJ)/fuzz/%.o $(FUZZ_AGENT) $(LIBRARY_PARTS)
	@mkdir -p $(@D)
	$(LINK) -fsanitize=fuzzer $(WRAP) -o $@ $^

$(OUT)/fuzz/pprof $(OUT)/fuzz/stream: $(call objects,agent/command/profile/saved.c agent/command/profile/fields.c)
$(OUT)/fuzz/stream: $(call objects,$(addprefix agent/,command/collect/merged.c profile/window.c profile/span_names.c \
    sampling/unsampled.c))
$(OUT)/fuzz/image: $(elfutils_OBJECTS) $(libiberty_OBJECTS) $(call objects,$(addprefix agent/command/,base/files.c \
    dotnet/platform.c $(addprefix explain/,image.c elf.c relocations.c jitdump.c ready_to_run.c metadata.c)))

$(OUT)/fuzz/jitdump $(OUT)/fuzz/perf_map: WRAP := -Wl,--wrap=jitunwind_register,--wrap=jitunwind_unregister

build/fuzz/seeds/.ready: fuzz/seeds.py build/apps/scenarios-aarch64-10/.ready build/apps/scenarios-x86_64-10/.ready
	python3 $< $(@D) $(patsubst %/.ready,%/System.Private.CoreLib.dll,$(filter %/.ready,$^))
	touch $@

.PHONY: fuzzers
fuzzers: $(FUZZ_SOURCES:%.c=$(OUT)/%) build/fuzz/seeds/.ready
