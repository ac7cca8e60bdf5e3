/* What the runtime's callbacks have to say about async callers. */
#include "agent/runtimes/clr/async/async.h"

#include "agent/runtimes/clr/clr.h"

#include <string.h>

void async_init(struct clr *clr)
{
    pthread_mutex_init(&clr->async.unload_lock, NULL);
}

void async_note_core_library(struct clr *clr, clr_id module)
{
    clr->async.core.module = module;
}

/* This matches a new version of a dispatcher. It also matches a box's ExecutionContextCallback,
 * which is compiled as a dispatcher's precompiled code makes its first call. */
void async_note_method(struct clr *clr, const char *name)
{
    if (strncmp(name, "System.", strlen("System.")) == 0 && strstr(name, "ExecutionContext") &&
        clr->settings->shows_async_callers)
        core_library_search(clr);
}

void async_note_unload(struct clr *clr)
{
    pthread_mutex_lock(&clr->async.unload_lock);
    clr->async.unloads++;
    pthread_mutex_unlock(&clr->async.unload_lock);
}

/* The runtime makes these two callbacks in turn, under its lock on the list of threads. */
void async_note_suspended(struct clr *clr)
{
    clr->async.heap_phase |= 1;
}

void async_note_resuming(struct clr *clr)
{
    clr->async.heap_phase = (clr->async.heap_phase | 1) + 1;
}
