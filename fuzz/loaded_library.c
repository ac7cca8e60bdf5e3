/* Fuzzes the search for symbols and function starts in a loaded library. */
#include "fuzz.h"

#include "profile/symbols/function_starts.h"
#include "profile/symbols/symbols.h"

/* The input is a library in memory: its dynamic section comes first, and all of it is code. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const struct code_section code = {size % 2 ? JITUNWIND_ARCH_X64 : JITUNWIND_ARCH_ARM64,
                                      peek_input, INFO_ADDRESS, size};
    struct symbols *symbols = symbols_new();
    struct function_starts starts = {0};
    peeked = data;
    peeked_size = size;
    symbols_add_loaded(symbols, peek_input, INFO_ADDRESS, INFO_ADDRESS);
    symbols_sort(symbols);
    function_starts_find(&code, &starts);
    for (size_t offset = 0; offset < size; offset += 1 + size / 16) {
        const char *name = symbols_find(symbols, offset);
        require(function_starts_before(&starts, offset) <= offset &&
                (!name || strlen(name) < size));
    }
    symbols_free(symbols);
    vector_free(&starts);
    return 0;
}
