/* The frames that say what the runtime is doing. docs/runtime-time.md describes each. */
#pragma once

#include "base/text.h"

#define JIT_FRAME "[jit compiler]"
#define EXCEPTION_FRAME "[exception dispatch]"
#define TYPE_LOADER_FRAME "[type loader]"
#define ALLOCATION_FRAME "[allocation]"
#define WRITE_BARRIER_FRAME "[write barrier]"
#define BINDING_FRAME "[runtime: lazy binding]"

/* Adds the frame for the work of an entry point, given the runtime's name for that. An FCall's name
 * is in the form Type.Method. */
void work_names_add(struct text *frame, const char *entry_point);
