/* Whole walks. */
#pragma once

#include "walk/step.h"

/* Stores every frame's pc after the first `skip`, which is 0 or 1, and returns their count. */
int walk_backtrace(const struct start *start, int skip, void **pcs, int max);

/* caller is where to start if the options name no place. */
int walk_frames(const struct jitunwind_walk_options *options, const struct start *caller);

/* One step of libunwind's. The layout is that of its unw_dyn_frame_t. */
struct single_step {
    uint64_t pc;
    uint64_t sp;
    uint64_t return_slot;
    uint64_t context; /* the signal context that was stepped through, or 0 */
    uint32_t is_return;
    uint32_t known;
    uint32_t in_memory;
    uint32_t padding;
    uint64_t value[REGISTER_COUNT];
};

/* Returns STEPPED, or an enum jitunwind_end and changes nothing. */
int walk_single_step(struct single_step *frame);
