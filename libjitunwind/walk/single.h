/* Single steps, for libunwind's unw_step. The structs here have the same layouts as those of the
 * patched libunwind, which libunwind/provider.c asserts. */
#pragma once

#include "walk/step.h"

/* The same layout as unw_dyn_frame_t. */
struct single_step {
    uint64_t pc;
    uint64_t sp;
    uint64_t return_slot;
    uint64_t context; /* the signal context that was stepped through, or 0 */
    uint32_t is_return;
    uint32_t known;
    uint32_t in_memory;
    /* libunwind keeps these 32 bits from one step of a cursor to the next. They start as zero. */
    uint32_t spent_on_code : 13; /* see struct walk_state */
    uint32_t has_stepped : 1;
    uint32_t short_ticket : 18; /* see stack_copy_resume */
    uint64_t value[REGISTER_COUNT];
};

/* Takes a general step, which recovers every register. Returns STEPPED, or an enum jitunwind_end,
 * after which only those 32 bits are meaningful. If vectors is not NULL, it holds the addresses of
 * ARM64's d8 to d15, or 0 for those that are unknown. */
int walk_single_step(struct single_step *frame, uint64_t *vectors);

/* The same layout as unw_dyn_quick_frame_t. pc is a return address, and the last two fields start
 * as zero. */
struct quick_step {
    uint64_t pc;
    uint64_t sp;
    uint64_t fp;
    uint64_t rule; /* the compact rule at pc */
    struct range verified;
};

enum { NEEDS_SINGLE_STEP = -1, HAS_NO_CALLER, STEPPED_QUICKLY };

/* Takes a step with a cached compact rule, which recovers only PC, SP and FP. Returns one of the
 * values above. */
int walk_quick_step(struct quick_step *frame);
