/* CPU time that is known to be spent, and has no stack. */
#pragma once

#include <stdint.h>

enum unsampled_cause {
    UNSAMPLED_SMALL_STACK,
    UNSAMPLED_UNKNOWN_STACK,
    UNSAMPLED_NO_TIMER,
    UNSAMPLED_SIGNAL_TAKEN,
    UNSAMPLED_KERNEL,
    UNSAMPLED_CAUSES
};

/* Signal-safe. */
void unsampled_add(enum unsampled_cause cause, int64_t nanoseconds);
/* Takes the whole periods that have added up. For the worker. */
int64_t unsampled_take(enum unsampled_cause cause, int64_t period);
/* The name of the frame that stands for it. */
const char *unsampled_frame(enum unsampled_cause cause);
