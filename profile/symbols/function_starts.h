/* Where functions start in code that has no symbols and no unwind tables, such as musl's.
 *
 * A function starts at each address that the code calls, takes the address of, or jumps to from
 * another function, provided that the code before it cannot run on into it. One that is reached
 * only through a table of pointers is not found, and counts as part of the function before it. */
#pragma once

#include "base/peek.h"
#include "base/text.h"

#include <jitunwind.h>

struct code_section {
    enum jitunwind_arch arch;
    peek_function *peek;
    uint64_t address;
    uint64_t size;
};

/* Fills an empty text with ascending 32-bit offsets into the section. */
void function_starts_find(const struct code_section *code, struct text *starts);
/* The last start at or before an offset. The section's own start counts as one. */
uint32_t function_starts_before(const struct text *starts, uint64_t offset);
