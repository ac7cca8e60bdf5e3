/* Walks a whole stack. These implement jitunwind_backtrace, jitunwind_capture and
 * jitunwind_walk. */
#pragma once

#include "walk/step.h"

/* `caller` is where the walk starts if the options give no start. If they give one, it is written
 * to *caller. */
int walk_backtrace(const struct start *start, void **pcs, int max);
int walk_capture(const struct jitunwind_walk_options *options, struct jitunwind_stack *stack,
                 struct start *caller);
int walk_frames(const struct jitunwind_walk_options *options, struct start *caller);
