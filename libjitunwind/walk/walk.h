/* Whole walks. */
#pragma once

#include "walk/step.h"

/* Stores every frame's pc after the first `skip`, which is 0 or 1, and returns their count. */
int walk_backtrace(const struct start *start, int skip, void **pcs, int max);

/* caller is where to start if the options name no place. */
int walk_frames(const struct jitunwind_walk_options *options, const struct start *caller);
