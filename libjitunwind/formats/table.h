/* Searches the sorted tables of RUNTIME_FUNCTION entries that PE images have. Microsoft's "PE
 * Format" describes them, under "The .pdata Section". */
#pragma once

#include "formats/formats.h"

/* Validates the entries, but not the unwind data that they point to. Returns 0, or an error of
 * jitunwind_register_table. */
int table_validate(const struct arch *arch, const struct jitunwind_table *table);

/* Describes the function that holds an address, or returns false. Its unwind data is read through
 * info. */
bool table_find(const struct arch *arch, const struct jitunwind_table *table, struct reader *info,
                uint64_t address, struct function *function);
