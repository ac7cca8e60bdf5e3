/* Reads the unwind data of a JIT-compiled method, and finds its debug information. The profiling
 * API does not provide them, so they are found through a private header before the code. Everything
 * that is read from there is checked against what the API does say. */
#pragma once

#include "agent/runtimes/clr/code_view.h"
#include "base/text.h"

#include <jitunwind.h>

/* One compiled version of a method, as the profiling API describes it. `function` is its
 * FunctionID. */
struct compiled {
    uint64_t function;
    uint64_t start;
    uint64_t size;
};

/* A callback that gets the method's main body, and then each funclet. Every field of `part` is set
 * except its name and cookie. It returns false to refuse the part. */
typedef bool part_taker(void *argument, struct jitunwind_method *part);

/* Calls `take` for each part of a method. Returns false if the data is not as expected or a part is
 * refused; some parts may have been taken by then. */
bool code_header_parts(enum jitunwind_format format, const struct code_view *view,
                       const struct compiled *method, part_taker *take, void *argument);

/* Returns the address of a method's debug information, or 0. It does not need the method's size. */
uint64_t code_header_debug_info(peek_function *peek, const struct compiled *method);
