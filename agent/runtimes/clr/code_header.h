/* The JIT's unwind data, which no callback gives. It hangs off a private header before the code, so
 * everything read from there is checked against what the API says. */
#pragma once

#include "base/peek.h"
#include "base/text.h"

#include <jitunwind.h>

/* One version of a method. */
struct compiled {
    uint64_t function;
    uint64_t start;
    uint64_t size;
};

/* Takes the method's body, then each funclet, with all but its name and cookie set. */
typedef bool part_taker(void *argument, struct jitunwind_method *part);

/* Returns false if the data is not as expected or a part is refused, perhaps after taking some. */
bool code_header_parts(enum jitunwind_format format, peek_function *peek,
                       const struct compiled *method, part_taker *take, void *argument);
