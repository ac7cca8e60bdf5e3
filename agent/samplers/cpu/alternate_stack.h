/* A thread's alternate signal stack. Samples are taken there, since the stack that the thread is
 * using may be nearly full, or be a goroutine's or a fiber's. The runtime and Go give each of their
 * threads one. Any other thread gets one of ours with its first sample. */
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <sys/types.h>

struct provided_stack; /* an item in the list of the stacks that we have provided */

/* These two are for a signal handler, and take its context. */

/* A thread that has none will have one when the handler returns. */
void alternate_stack_provide(struct provided_stack *_Atomic *all, ucontext_t *context);
/* Returns false if the handler is on an alternate stack that has no room left for a walk. */
bool alternate_stack_has_room(const ucontext_t *context);

/* Unmaps the stacks of threads that have ended. For the worker. */
void alternate_stack_sweep(struct provided_stack *_Atomic *all);
