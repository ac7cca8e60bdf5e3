# The fuzzers, which are built with VARIANT=fuzz.
FUZZ_SOURCES := $(wildcard fuzz/*.c)
FUZZ_AGENT := $(BASE_OBJECTS) $(call objects,$(wildcard agent/settings/*.c profile/model/*.c profile/queries/*.c profile/formats/*.c) \
    $(addprefix profile/symbols/,function_starts.c source_names.c symbols.c) \
    $(addprefix agent/runtimes/clr/,event.c code_header.c xdata.c ready_to_run.c)) \
    $(DEPS)/pprof.pb-c.o $(protobuf-c_OBJECTS) $(zlib_OBJECTS) $(cjson_OBJECTS)
$(call objects,$(FUZZ_SOURCES)): INCLUDES := $(LIBRARY_INCLUDES) -I.

$(OUT)/fuzz/%: $(OBJ)/fuzz/%.o $(FUZZ_AGENT) $(LIBRARY_PARTS)
	$(call step,LINK)
	$(LINK) -fsanitize=fuzzer $(WRAP) -o $@ $^

$(OUT)/fuzz/runtime_tables: $(call objects,$(addprefix agent/runtimes/clr/work/,entry_points.c machine_code.c stub_blocks.c))
$(OUT)/fuzz/stream: $(call objects,cli/collect/merged.c)
$(OUT)/fuzz/image: $(elfutils_OBJECTS) $(libiberty_OBJECTS) $(call objects,cli/dotnet/platform.c \
    $(addprefix cli/explain/,image.c elf.c relocations.c jitdump.c ready_to_run.c))
$(OUT)/fuzz/assembly: $(call objects,$(addprefix agent/runtimes/clr/source/,debug_directory.c il_calls.c overloads.c))
$(OUT)/fuzz/debug_info $(OUT)/fuzz/pdb: $(OUT)/fuzz/%: $(OBJ)/agent/runtimes/clr/source/%.o

$(OUT)/fuzz/jitdump $(OUT)/fuzz/perf_map: WRAP := -Wl,--wrap=jitunwind_register,--wrap=jitunwind_unregister
$(OUT)/fuzz/pattern: WRAP := -Wl,--wrap=regcomp

build/fuzz/seeds/.ready: fuzz/seeds.py build/apps/scenarios-aarch64-10/.ready build/apps/scenarios-x86_64-10/.ready \
    build/apps/lines-aarch64-10/.ready
	$(call step,GENERATE)
	python3 $< $(@D) $(patsubst %/.ready,%/System.Private.CoreLib.dll,$(filter build/apps/scenarios%,$^)) build/apps/lines-aarch64-10
	touch $@

.PHONY: fuzzers
fuzzers: $(FUZZ_SOURCES:%.c=$(OUT)/%) build/fuzz/seeds/.ready
