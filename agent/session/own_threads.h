/* The threads that the agent starts. They are never sampled. Start from {0}. */
#pragma once

#include "base/process.h"

#include <stdint.h>

enum thread_role {
    THREAD_WORKER,
    THREAD_SENDER,
    THREAD_SUBSCRIBER,
    THREAD_ATTACHER,
    THREAD_KEEPER, /* the preloaded library starts it */
    THREAD_ROLES
};

struct own_threads {
    struct own_thread {
        struct own_threads *all;
        void (*work)(void *argument);
        void *argument;
        _Atomic pid_t id;
    } by_role[THREAD_ROLES];
    _Atomic int64_t time_of_ended;
};

/* The thread is detached, and blocks every signal, so that none of the application's is handled
 * there. Returns 0 or an errno. */
int own_thread_start(struct own_threads *threads, enum thread_role role,
                     void (*work)(void *argument), void *argument);
/* A thread calls this before it runs managed code, since the runtime uses signals for faults and
 * for suspending threads. */
void own_thread_unblock_runtime_signals(void);

/* Returns 0 unless the thread is running. */
pid_t own_thread_id(const struct own_threads *threads, enum thread_role role);
bool own_threads_include(const struct own_threads *threads, pid_t id);
/* The nanoseconds that all of them have used, including those that have ended. */
int64_t own_threads_cpu_time(const struct own_threads *threads);
