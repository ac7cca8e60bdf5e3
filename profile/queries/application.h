/* Tells the application's own code from the framework and the runtime, and idle threads from busy
 * ones. It judges by names and files alone, so it works on any saved profile. */
#pragma once

#include "profile/model/profile.h"

/* Returns the index of the application's innermost frame in a stack, or the stack's depth if there
 * is none. A frame with a source file is preferred, since packages seldom come with one. */
size_t application_nearest(const struct catalog *catalog, const struct stack *stack);

/* Whether a stack of a wall profile is that of a thread with nothing to do: a thread of the runtime
 * or the framework that is blocked outside any work item, or a main thread that only waits for the
 * application to end. */
bool application_is_idle(const struct catalog *catalog, const struct stack *stack);

/* Whether a frame is one that the agent puts above the runtime's work, such as [jit compiler]. */
bool application_marks_runtime_work(const char *name);

/* Whether a type's stacks end in a type's name or in a wait, which says little about the cause. */
bool application_explains(const struct profile_type *type);
