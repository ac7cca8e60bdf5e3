/* What the process's memory map says about code that has no name. Start from {0}. */
#pragma once

#include "base/text.h"
#include "base/vector.h"

struct mappings {
    struct VECTOR(struct file_mapping) executable;
    /* A jitdump may be in any directory. Its writer maps it, which is how perf finds it too. */
    struct text jitdump;
    int64_t next_reading;
};

/* Reads the map again, unless that has been done too recently. Returns whether it has more or fewer
 * executable files than before. */
bool mappings_update(struct mappings *mappings);
/* V8 maps the builtins in its executable a second time, near its compiled code, but describes only
 * the first copy. Returns the address of the same byte of a file in registered code, or 0. */
uint64_t mappings_find_original(const struct mappings *mappings, uint64_t address);
void mappings_free(struct mappings *mappings);
