/* Registering the modules, methods and threads that no callback announces. */
#pragma once

#include "agent/runtimes/clr/com.h"

#include <pthread.h>
#include <stdatomic.h>

struct catch_up {
    pthread_mutex_t list_lock;
    _Atomic uintptr_t unloader; /* the thread that has paused the runtime to unload code, or 0 */
    /* Dynamic methods have a lock of their own, since no collection can start while their callback
     * waits for it. */
    pthread_mutex_t dynamic_lock;
    clr_id going; /* one thread unloads them, so only the last can be half gone */
    /* We may never be told of two kinds of code: dynamic methods from before an attach, and methods
     * that another profiler has rewritten with ReJIT. If this is set, such a method is registered
     * when a sample is found in it. */
    atomic_bool uses_samples;
    atomic_bool has_listed_images;
};

/* Goes through the runtime's lists after an attach, on a thread of ours, once callbacks are on. */
void catch_up(struct clr *clr);
/* The callbacks that say that a module or a thread is going call this first, since catch_up may
 * still be using it. */
void catch_up_wait(struct clr *clr);
/* The callbacks for the start and the end of a pause call these. The second holds up a thread that
 * is about to free methods. */
void catch_up_note_suspension(struct clr *clr, uint32_t reason);
void catch_up_note_resumed(struct clr *clr);
/* Registers the method that a sample was found in, if uses_samples is set. */
void catch_up_at(struct clr *clr, uint64_t address);
/* The callbacks for a dynamic method call this before anything else. */
void catch_up_note_dynamic(struct clr *clr, clr_id function, bool is_going);
