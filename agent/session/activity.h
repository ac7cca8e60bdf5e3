/* What the runtime is doing that a stack does not show: which thread collects garbage, and which
 * method each thread compiles. The runtime's callbacks write this, and samples copy it. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

enum { UNLOAD_COUNTERS = 61 };

/* A sample's copy, for its own thread. */
struct thread_activity {
    uint64_t compiled; /* the runtime's id of the method that it compiles, or 0 */
    uint32_t unloads;  /* activity_unloads for that method, when the sample was taken */
    bool is_collecting;
};

struct activity {
    pthread_key_t compiled_key;
    atomic_bool has_key;
    _Atomic uintptr_t collector; /* the pthread_t that has stopped the others to collect, or 0 */
    /* A method's id is valid only until it is unloaded. Single methods are counted by a hash of
     * their ids, so that one of them does not cast doubt on all the others. */
    _Atomic uint32_t module_unloads;
    _Atomic uint32_t method_unloads[UNLOAD_COUNTERS];
};

/* Call this once, before the first compilation. */
void activity_start(struct activity *activity);
/* Says which method the calling thread compiles from now on. 0 is none. */
void activity_set_compiled(struct activity *activity, uint64_t method);
/* Counts the unloading of one method, or with 0 that of a module. */
void activity_count_unload(struct activity *activity, uint64_t method);
/* Returns a number that has changed if the method may have been unloaded. It is signal-safe. */
uint32_t activity_unloads(const struct activity *activity, uint64_t method);
/* It is signal-safe. */
struct thread_activity activity_of_this_thread(const struct activity *activity);
