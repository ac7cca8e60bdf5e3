/* Finding the async methods that await a resumed one.
 *
 * When an async method first suspends, its state machine moves into an object on the heap, called a
 * box, which is also its Task. Whatever awaits it is that object's continuation. A resumed method's
 * MoveNext is called by one of two methods of ExecutionContext, called dispatchers here.
 *
 * The work has two halves. A signal handler cannot ask the runtime anything, so it collects
 * evidence: it finds the dispatcher's frame (frame.c), the box, and the chain of continuations
 * (trace.c). The worker checks each step against what the runtime's API says of those classes
 * (classes.c), and names the methods (callers.c). It leaves hints for the next sample (hints.c).
 *
 * AsyncTaskMethodBuilderT.cs and Task.cs in dotnet/runtime define these objects. */
#pragma once

#include "agent/runtimes/clr/async/core_library.h"
#include "agent/runtimes/clr/async/hints.h"
#include "agent/session/async_callers.h"
#include "agent/session/runtime.h"
#include "base/intern.h"

#include <jitunwind.h>
#include <pthread.h>

struct async {
    struct core_library core;
    struct hints hints;
    /* This is odd while the runtime has stopped every thread, which is the only time that the
     * collector moves objects. */
    _Atomic uint32_t heap_phase;

    /* A class that a sample saw is still loaded if `unloads` has not changed since. The worker
     * holds the lock while it asks about one. */
    pthread_mutex_t unload_lock;
    _Atomic uint32_t unloads;

    /* These are the worker's. */
    uint32_t unloads_when_learned;
    struct intern_table classes; /* a struct async_class for each ClassID */
    struct intern_table callees; /* a struct callee for each key in a trace */
    struct intern_table names;
    int64_t searched_at; /* when it last looked for the dispatchers */
};

void async_init(struct clr *clr);

/* The runtime's callbacks call these. */
void async_note_core_library(struct clr *clr, clr_id module);
void async_note_method(struct clr *clr, const char *name);
void async_note_unload(struct clr *clr);
void async_note_suspended(struct clr *clr);
void async_note_resuming(struct clr *clr);

/* These two implement the functions of `struct runtime`. */
void async_trace(struct runtime *runtime, struct sample *sample,
                 const struct jitunwind_walk_options *options);
void async_name(struct runtime *runtime, const struct sample *sample,
                struct async_callers *callers);
