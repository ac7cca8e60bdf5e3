/* Questions about a word from the stack that may be a return address. They read code through the
 * kernel, at the expense of the walk's budget, and cache nothing. */
#pragma once

#include "walk/step.h"

static inline bool address_is_near(uint64_t address, uint64_t other, uint64_t distance)
{
    return address - other + distance <= 2 * distance;
}

bool address_is_in_library(struct cursor *cursor, uint64_t address);

/* Returns whether an address follows a call, in a library or in generated code near the cursor. If
 * it comes from where a return address is expected, it may be in any code. */
bool address_follows_call(struct cursor *cursor, uint64_t address, bool is_expected);

/* Returns the target of the direct call that ends at an address, or 0 if there is none. */
uint64_t address_call_target(struct cursor *cursor, uint64_t address);
