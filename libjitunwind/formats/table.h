/* Sorted tables of RUNTIME_FUNCTION entries. */
#pragma once

#include "formats/formats.h"

/* Returns 0, or an error of jitunwind_register_table. It reads the entries, not their data. */
int table_validate(const struct arch *arch, const struct jitunwind_table *table);

/* Describes the function that holds an address, with its unwind data read through info. */
bool table_find(const struct arch *arch, const struct jitunwind_table *table, struct reader *info,
                uint64_t address, struct function *function);
