/* Naming a raw sample's frames, which makes it a stack of locations in the window's catalog. For
 * the worker. */
#pragma once

#include "agent/session/async_callers.h"
#include "agent/session/frames.h"
#include "profile/model/profile.h"

#define COLLECTOR_FRAME "[garbage collector]"

/* A named stack may gain a frame such as a type at its inner end, and at its outer end one for the
 * kind of thread and one for why the walk ended. Async callers and the runtime's work add more. */
enum {
    MOST_WORK_FRAMES = 2,
    DEEPEST_NAMED = DEEPEST_STACK + 3 + MOST_ASYNC_FRAMES + MOST_WORK_FRAMES
};

/* Returns the depth, which is 0 if the window has no room for a name. A stack that is too deep
 * counts as stands_for samples in the statistics. */
size_t stacks_name(struct session *session, const struct sample *sample, uint64_t stands_for,
                   uint32_t locations[DEEPEST_NAMED]);
/* Counts a walk, and whether it rests on a guess, in a profile's facts and in the agent's health.
 */
void stacks_count(struct session *session, enum profile_kind kind, const struct sample *sample);
/* Gives a named stack's locations their ids in a new catalog. Returns false if memory ran out. */
bool stacks_move(uint32_t *locations, size_t depth, struct catalog *catalog,
                 const struct catalog *old);
