/* Where functions start in code that has no symbols and no unwind tables, such as musl's.
 *
 * A function starts at each address that the code calls, takes the address of, or jumps to from
 * another function, provided that the code before it cannot run on into it. One that is reached
 * only through a table of pointers is not found, and counts as part of the function before it. */
#pragma once

#include "base/peek.h"
#include "base/vector.h"

#include <jitunwind.h>

/* Offsets into a section, in ascending order. */
struct function_starts VECTOR(uint32_t);

struct code_section {
    enum jitunwind_arch arch;
    peek_function *peek;
    uint64_t address;
    uint64_t size;
};

/* Fills an empty vector. */
void function_starts_find(const struct code_section *code, struct function_starts *starts);
/* The last start at or before an offset. The section's own start counts as one. */
uint32_t function_starts_before(const struct function_starts *starts, uint64_t offset);
