/* A pool of stacks for work that is too large for a signal handler's own. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum { SCRATCH_DATA_SIZE = 256 * 1024 };

/* At load: maps the first stack. Others are mapped when that many threads first need one at once.
 */
void scratch_start(void);
/* In the child of a fork, where the other threads are gone. */
void scratch_reset(void);

/* Runs a function on a scratch stack, with signals blocked. Returns false, without waiting, if
 * every stack is taken or there is no memory for another. */
bool scratch_run(void (*function)(void *), void *argument);

/* Inside such a function: SCRATCH_DATA_SIZE bytes that start as zero and stay with the stack. */
void *scratch_data(void);
