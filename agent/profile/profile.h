/* A profile in memory, shaped like pprof's. An id is a number in its table plus one, and 0 is none;
 * the functions that return one return 0 when memory runs out. */
#pragma once

#include "util/intern.h"

#include <stdbool.h>

/* Names are numbers in `strings`, whose first is empty. These have no padding, being keys. */
struct mapping {
    uint64_t start;
    uint64_t end;
    uint64_t file_offset;
    uint32_t file;
    uint32_t build_id;
};

struct function {
    uint32_t name;
    uint32_t linker_name;
};

struct location {
    uint64_t address;
    uint32_t mapping;
    uint32_t function;
};

struct profile {
    int64_t start_nanoseconds; /* since the epoch */
    int64_t duration_nanoseconds;
    int64_t period_nanoseconds;
    uint64_t walks;
    size_t most_bytes;
    struct intern_table strings;
    struct intern_table mappings;
    struct intern_table functions;
    struct intern_table locations;
    struct intern_table stacks; /* location ids, innermost first; the value is a count of samples */
};

void profile_start(struct profile *profile, int64_t start_nanoseconds, int64_t period_nanoseconds);

/* Until it is opened again, a profile that has reached most_bytes takes nothing new. Returns
 * whether it has. */
bool profile_close_if_full(struct profile *profile);
void profile_open(struct profile *profile);

uint32_t profile_string(struct profile *profile, const char *string);
uint32_t profile_mapping(struct profile *profile, const struct mapping *mapping);
uint32_t profile_location(struct profile *profile, uint64_t address, uint32_t mapping,
                          const char *name, const char *linker_name);
bool profile_add(struct profile *profile, const uint32_t *locations, size_t depth, uint64_t count);

/* A number in `strings`. */
uint32_t profile_location_name(const struct profile *profile, uint32_t location);
