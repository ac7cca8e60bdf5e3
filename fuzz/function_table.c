/* Fuzzes the search of a table of RUNTIME_FUNCTION entries. */
#include "fuzz.h"

#include "formats/table.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const struct arch *arch = size % 2 ? &arch_arm64 : &arch_x64;
    const struct jitunwind_table table = {.code = (const void *)INFO_ADDRESS,
                                          .code_size = UINT16_MAX,
                                          .format = arch->native_format,
                                          .entries = data,
                                          .entry_count = size / 24,
                                          .base = INFO_ADDRESS};
    struct reader info = reader_over_bytes(data, INFO_ADDRESS, size, &BUDGET_UNLIMITED);
    struct function function;
    if (table_validate(arch, &table) != 0)
        return 0;
    for (uint64_t address = INFO_ADDRESS; address < INFO_ADDRESS + UINT16_MAX; address += 4099) {
        if (table_find(arch, &table, &info, address, &function))
            require(function.start <= address && address < function.end);
    }
    return 0;
}
