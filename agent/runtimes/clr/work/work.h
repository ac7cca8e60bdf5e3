/* Tells what CoreCLR's own code is doing: collecting garbage, compiling, or helping managed code.
 * docs/runtime-time.md has the design. */
#pragma once

#include "agent/runtimes/clr/com.h"
#include "agent/runtimes/clr/work/code_map.h"
#include "agent/runtimes/clr/work/witness.h"
#include "agent/session/activity.h"
#include "base/text.h"

#include <pthread.h>
#include <stdatomic.h>

struct clr_work {
    pthread_mutex_t unload_lock; /* held while a method that was being compiled is named */
    _Atomic int64_t pause_start; /* 0 unless the collector has stopped the application */
    struct witness compiler;     /* for a single-file program, where the JIT has no library */
    struct witness type_loader;
    struct witness exception_dispatch;
    struct code_map map; /* the worker's */
};

/* Prepares a zeroed object, and fills in the members of `struct runtime` that are about work. */
void work_init(struct clr *clr);
/* Adds the callbacks for the start of a compilation, for suspensions and for class loads. */
void work_fill_callbacks(com_slot *slots[CALLBACK_SLOTS]);
/* The calling thread has finished compiling a method. */
void work_note_compiled(struct clr *clr);
/* The calling thread throws an exception. */
void work_note_throw(struct clr *clr);
/* A dynamic method is about to be unloaded, or with 0 a module. */
void work_note_unload(struct clr *clr, clr_id function);
/* Adds the name of the method that a sampled thread was compiling. Returns false if the method may
 * have been unloaded since. */
bool work_add_compiled_name(struct clr *clr, struct text *name,
                            const struct thread_activity *activity);
