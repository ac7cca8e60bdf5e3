/* From raw samples to named stacks. For the worker alone, and one catalog at a time. */
#pragma once

#include "agent/session/queue.h"
#include "profile/model/window.h"

/* With a marker such as a type at one end, and a kind of thread and a reason for ending at the
 * other. */
enum { DEEPEST_NAMED = DEEPEST_STACK + 3 };

/* Returns the depth, which is 0 if the window has no room for a name. A stack that is too deep is
 * counted as stands_for samples. */
size_t stacks_name(struct window *window, const struct sample *sample, uint64_t stands_for,
                   uint32_t locations[DEEPEST_NAMED]);
/* Counts a walk in a profile's facts. */
void stacks_count(struct profile *profile, const struct sample *sample);
/* How many stacks have been named. */
uint64_t stacks_named(void);
/* Gives a named stack's locations their ids in a new catalog. Returns false if memory ran out. */
bool stacks_move(uint32_t *locations, size_t depth, struct catalog *catalog,
                 const struct catalog *old);
/* Whether few of the frames that have been named were seen since the last call. */
bool stacks_are_mostly_unused(void);
/* Before another catalog is used. */
void stacks_forget(void);
