/* The stack of a blocked thread, taken without a signal. For the worker alone. */
#pragma once

#include "sampling/samples.h"

enum thread_state {
    THREAD_RUNNING, /* or ready to */
    THREAD_WAITING, /* on a lock, a condition or the clock */
    THREAD_IN_IO,   /* or any other system call */
    THREAD_STALLED, /* outside any call, as in a page fault */
    THREAD_UNKNOWN, /* the kernel does not say */
};

/* Unless it is running or unknown, fills in the sample's frames, labels and thread name. They are
 * good only if the thread's CPU clock has stood still meanwhile. */
enum thread_state blocked_sample(pid_t thread, struct sample *sample);
