/* A pool of stacks for work that is too large for a signal handler's own. */
#pragma once

#include "registry/readers.h"

#include <stddef.h>

/* One area for each reader slot, aligned to its size: a guard, the stack, then the data. */
enum {
    SCRATCH_AREA_SIZE = 512 * 1024,
    SCRATCH_GUARD_SIZE = 64 * 1024, /* the largest page */
    SCRATCH_DATA_SIZE = 256 * 1024,
};

/* Set at load; NULL if there was no memory. */
extern uint8_t *scratch_areas;

/* Runs a function on a scratch stack, as a reader of the registry and with signals blocked.
 * Returns false, without waiting, if every stack is taken. */
bool scratch_run(void (*function)(void *), void *argument);

/* Inside such a function: SCRATCH_DATA_SIZE bytes that start as zero and stay with the stack. */
void *scratch_data(void);
