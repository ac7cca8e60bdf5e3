/* One step at a time, for libunwind. The structs have the layouts of its own. */
#pragma once

#include "walk/step.h"

/* unw_dyn_frame_t */
struct single_step {
    uint64_t pc;
    uint64_t sp;
    uint64_t return_slot;
    uint64_t context; /* the signal context that was stepped through, or 0 */
    uint32_t is_return;
    uint32_t known;
    uint32_t in_memory;
    uint32_t spent_on_code; /* by this cursor; see struct allowance */
    uint64_t value[REGISTER_COUNT];
};

/* Returns STEPPED, or an enum jitunwind_end after which only spent_on_code means anything.
 * vectors, if it is not NULL, holds the addresses of ARM64's d8 to d15, or 0 where unknown. */
int walk_single_step(struct single_step *frame, uint64_t *vectors);

/* unw_dyn_quick_frame_t. pc is a return address, and the last two fields start as zero. */
struct quick_step {
    uint64_t pc;
    uint64_t sp;
    uint64_t fp;
    uint64_t rule; /* the compact one at pc */
    struct range verified;
};

enum { NEEDS_SINGLE_STEP = -1, HAS_NO_CALLER, STEPPED_QUICKLY };

int walk_quick_step(struct quick_step *frame);
