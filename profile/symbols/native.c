#include "profile/symbols/native.h"

#include "base/host.h"
#include "profile/symbols/function_starts.h"

#include <demangle.h>
#include <inttypes.h>
#include <jitunwind.h>
#include <stdlib.h>

enum { LARGE_CODE = 1 << 20, SHORT_GAP = 8 << 10, GAP_STEP = 16 };

/* With no build id, pprof could take its lines from a later build of the file. */
static uint32_t add_mapping(struct catalog *catalog, struct library *library)
{
    library_symbols(library); /* which also finds out whether there is a line table */
    const struct mapping mapping = {.start = library->code_start,
                                    .end = library->code_end,
                                    .file_offset = library->code_offset,
                                    .file = catalog_string(catalog, text_string(&library->path)),
                                    .build_id = catalog_string(catalog, library->build_id),
                                    .has_line_table =
                                        library->has_line_table && library->build_id[0]};
    return catalog_mapping(catalog, &mapping);
}

/* pprof takes the first mapping to be the program's. */
static void add_program_mapping(struct libraries *libraries, struct catalog *catalog)
{
    for (size_t i = 0; i < libraries->loaded.count; i++) {
        if (libraries->loaded.items[i]->is_program)
            add_mapping(catalog, libraries->loaded.items[i]);
    }
}

static bool has_unwind_data(uint64_t address, uint64_t *start)
{
    return jitunwind_find_function((const void *)(uintptr_t)address, start) == 0;
}

uint64_t native_function_or(uint64_t address)
{
    has_unwind_data(address, &address);
    return address;
}

/* The first address after `low` that unwind data does not describe, as it does not `high`. */
static uint64_t end_of_described(uint64_t low, uint64_t high)
{
    for (uint64_t unused; low + 1 < high;) {
        uint64_t middle = low + (high - low) / 2;
        *(has_unwind_data(middle, &unused) ? &low : &high) = middle;
    }
    return high;
}

/* Returns the nearest address in one direction that unwind data describes, or that is outside the
 * code. Returns 0 if there is none nearby. */
static uint64_t edge_of_gap(const struct code_section *code, uint64_t address, int step)
{
    for (uint64_t unused, steps = 0; steps < SHORT_GAP / GAP_STEP; steps++) {
        address += (uint64_t)step;
        if (address - code->address >= code->size || has_unwind_data(address, &unused))
            return address;
    }
    return 0;
}

/* Searching a large library takes tens of milliseconds, and makes all of its code resident. That is
 * too much for a short gap in its unwind data, such as the PLT, so the gap counts as one function.
 * Returns 0 if the start cannot be told. */
static uint64_t guess_start(struct library *library, const struct code_section *code,
                            uint64_t address)
{
    uint64_t before =
        code->size >= LARGE_CODE && !library->is_unloaded && edge_of_gap(code, address, GAP_STEP)
            ? edge_of_gap(code, address, -GAP_STEP)
            : 0;
    if (before)
        return before > code->address ? before : code->address;
    if (!library->has_starts && !library->is_unloaded) {
        function_starts_find(code, &library->starts);
        library->has_starts = true;
    }
    if (!library->has_starts || library->starts.failed)
        return 0;
    return code->address + function_starts_before(&library->starts, address - code->address);
}

/* For an address that no symbol covers. A function that has no unwind data either cannot start
 * inside one that has a symbol or such data. */
static uint64_t start_of_function(struct library *library, uint64_t address)
{
    const struct code_section code = {HOST_IS_ARM64 ? JITUNWIND_ARCH_ARM64 : JITUNWIND_ARCH_X64,
                                      peek_process, library->code_start,
                                      library->code_end - library->code_start};
    uint64_t start = address;
    if (!library->is_unloaded && has_unwind_data(address, &start))
        return start;
    start = address - code.address < code.size ? guess_start(library, &code, address) : 0;
    if (!start)
        return address;
    uint64_t after_symbol =
        library->bias + symbols_end_before(library_symbols(library), address - library->bias);
    start = after_symbol > start ? after_symbol : start;
    return has_unwind_data(start, &after_symbol) ? end_of_described(start, address) : start;
}

/* Rust comes first, because its older names are also valid as C++ ones. */
char *native_demangle(const char *symbol)
{
    char *name = rust_demangle(symbol, DMGL_NO_OPTS);
    return name ? name : cplus_demangle_v3(symbol, DMGL_NO_OPTS);
}

uint32_t native_locate(struct libraries *libraries, struct catalog *catalog,
                       struct library *library, uint64_t address)
{
    if (catalog->mappings.count == 0)
        add_program_mapping(libraries, catalog);
    uint32_t mapping = add_mapping(catalog, library);
    const char *symbol = symbols_find(library_symbols(library), address - library->bias);
    /* The name is shown without its parameters, as managed names are. */
    char *demangled = symbol ? native_demangle(symbol) : NULL;
    struct text name = {0};
    if (symbol)
        text_add(&name, demangled ? demangled : symbol);
    else
        text_format(&name, "%s+0x%" PRIx64, path_leaf(text_string(&library->path)),
                    start_of_function(library, address) - library->bias);
    uint32_t location =
        catalog_location(catalog, address, mapping, text_string(&name), demangled ? symbol : "");
    text_free(&name);
    free(demangled);
    return location;
}

bool native_has_symbol(struct libraries *libraries, uint64_t address)
{
    bool is_ambiguous;
    struct library *library = libraries_find(libraries, address, &is_ambiguous);
    return library && symbols_find(library_symbols(library), address - library->bias);
}
