/* On ARM64, a thread that is blocked in a function with no frame has its return address only in the
 * link register, which the kernel does not show. For the worker alone. */
#pragma once

#include <jitunwind.h>
#include <stdbool.h>

/* Tries each call of the function that the options start in against the stack. Succeeds
 * if those that fit are all in one caller. */
bool leaf_guess_return(const struct jitunwind_walk_options *options, uint64_t *address);
