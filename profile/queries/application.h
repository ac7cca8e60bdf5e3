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

/* Returns the index of the frame that gets a stack's self time, which is usually 0. The runtime's
 * own functions have no names, so theirs goes to the frame that marks their work, such as
 * [garbage collector], if only native frames lie between. */
size_t application_index_of_self(const struct catalog *catalog, const struct stack *stack);

/* Whether a type's stacks end in a type's name or in a wait, which says little about the cause. */
bool application_explains(const struct profile_type *type);
