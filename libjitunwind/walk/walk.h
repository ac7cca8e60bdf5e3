/* Whole walks. */
#pragma once

#include "walk/step.h"

/* Each does what the public call of its name does. caller is where to start if the options name no
 * place, and is changed if they do. */
int walk_backtrace(const struct start *start, void **pcs, int max);
int walk_capture(const struct jitunwind_walk_options *options, struct jitunwind_stack *stack,
                 struct start *caller);
int walk_frames(const struct jitunwind_walk_options *options, struct start *caller);
