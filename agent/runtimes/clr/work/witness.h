/* Learns which of the runtime's functions do a kind of work, from the stack of one callback.
 *
 * The runtime makes each callback from deep inside the work that it tells of. So the few functions
 * that are nearest to the callback do only that work, and a stack that has one of them is doing it.
 */
#pragma once

#include "agent/runtimes/clr/work/entry_points.h"

#include <stdatomic.h>

enum { WITNESSED_FRAMES = 8, WITNESS_FUNCTIONS = 4 };

/* Start from {0}. */
struct witness {
    atomic_bool is_claimed;
    atomic_bool has_stack;
    void *stack[WITNESSED_FRAMES];
    /* These are the worker's. */
    bool has_functions;
    struct address_range functions[WITNESS_FUNCTIONS];
};

/* A callback calls this. Only the first call does anything. */
void witness_take(struct witness *witness);
/* Whether the code at an address is known to do the work. */
bool witness_has(struct witness *witness, struct address_range runtime_code, uint64_t address);
