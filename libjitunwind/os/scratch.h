/* A pool of scratch stacks, for work that needs more stack than a signal handler can spare. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum { SCRATCH_DATA_SIZE = 256 * 1024 };

/* Maps the first stack, when the library is loaded. Others are mapped when that many threads first
 * need one at the same time. */
void scratch_start(void);
/* Frees the stacks that other threads held. Called in the child of a fork, where those threads are
 * gone. */
void scratch_reset(void);

/* Runs a function on a scratch stack, with signals blocked. Returns false, without waiting, if
 * every stack is taken or there is no memory for another. */
bool scratch_run(void (*function)(void *), void *argument);

/* Returns SCRATCH_DATA_SIZE bytes that belong to the current scratch stack. They start as zero, and
 * keep their contents from one use of that stack to the next. Only code that runs under scratch_run
 * may call this. */
void *scratch_data(void);
