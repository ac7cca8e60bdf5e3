/* The stack of a thread that is not on a CPU, taken without a signal. For the worker alone. */
#pragma once

#include "agent/session/queue.h"

enum thread_state {
    THREAD_RUNNING, /* or ready to */
    THREAD_WAITING, /* on a lock, a condition or the clock */
    THREAD_IN_IO,   /* or any other system call */
    THREAD_STALLED, /* outside any call, as in a page fault */
    THREAD_UNKNOWN, /* the kernel does not say */
};

/* Fills in the sample's frames, labels and thread, and returns whether it could. For a running
 * thread the frames are a guess. They are good only if the thread's CPU clock has stood still
 * meanwhile. `top` is the thread's own to keep, and starts as 0. */
bool blocked_sample(pid_t thread, uint64_t *top, enum thread_state *state, struct sample *sample);
