/* CPU time that is known to be spent, and has no stack. */
#pragma once

#include "agent/session/thread_list.h"
#include "profile/model/unsampled.h"

#include <stdint.h>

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
