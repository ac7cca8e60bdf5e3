/* Finding the async methods that await a resumed one. */
#pragma once

#include "agent/runtimes/clr/com.h"
#include "agent/session/async_callers.h"
#include "agent/session/runtime.h"

#include <jitunwind.h>

struct async {
    int unused;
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
