/* CPU time that is known to be spent, and has no stack. */
#pragma once

#include "sampling/threads.h"

#include <stdint.h>

enum unsampled_cause {
    /* No sampler inside the process could have seen these three. */
    UNSAMPLED_START_UP,
    UNSAMPLED_PROFILER,
    UNSAMPLED_END,

    UNSAMPLED_SMALL_STACK,
    UNSAMPLED_UNKNOWN_STACK,
    UNSAMPLED_NO_TIMER,
    UNSAMPLED_SIGNAL_BLOCKED,
    UNSAMPLED_SIGNAL_TAKEN,
    UNSAMPLED_KERNEL,
    UNSAMPLED_SHORT_THREAD,

    /* The command finds these two. */
    UNSAMPLED_NO_AGENT,
    UNSAMPLED_SHORT_PROCESS,
    UNSAMPLED_CAUSES
};

struct unsampled_thread {
    pid_t id; /* 0 if the thread is not known */
    char name[LONGEST_THREAD_NAME];
};

/* For time whose thread is not known. Signal-safe. */
void unsampled_add(enum unsampled_cause cause, int64_t nanoseconds);
/* For the worker, as is the rest. */
void unsampled_add_to_thread(const struct unsampled_thread *thread, enum unsampled_cause cause,
                             int64_t nanoseconds);
/* All that has ever been added. */
int64_t unsampled_total(void);

typedef void unsampled_taker(void *argument, const struct unsampled_thread *thread,
                             enum unsampled_cause cause, int64_t nanoseconds);
/* Hands over what has been added since the last call. */
void unsampled_drain(unsampled_taker *take, void *argument);

/* The name of the frame that stands for a cause. */
const char *unsampled_frame(enum unsampled_cause cause);
