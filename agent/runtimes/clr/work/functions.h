/* Where the functions of a stripped library start and end, by its unwind data. */
#pragma once

#include "agent/runtimes/clr/work/entry_points.h"
#include "profile/symbols/native.h"

enum { LARGEST_FUNCTION = 1 << 16 };

/* Returns the function that holds an address. A larger one than LARGEST_FUNCTION is cut short. */
static inline struct address_range function_around(uint64_t address)
{
    uint64_t start = native_function_or(address);
    uint64_t last = start;
    for (uint64_t step = LARGEST_FUNCTION / 2; step > 0; step /= 2) {
        if (native_function_or(last + step) == start)
            last += step;
    }
    return (struct address_range){start, last + 1};
}
