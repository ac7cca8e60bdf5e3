/* The limit on the work of one walk. A budget counts operations rather than time, so that a walk
 * gives the same result on a busy machine and under an emulator. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* One unit is the time that analysis takes for one ordinary instruction. The other costs were
 * measured against that, and rounded up. */
enum {
    COST_INSTRUCTION = 1,
    COST_STEP = 2,         /* unwinding a frame with the general step */
    COST_MISS = 10,        /* finding and caching a rule, apart from the costs below */
    COST_KERNEL_READ = 48, /* one read of up to READER_WINDOW bytes */
    COST_CAPSTONE = 32,    /* an instruction that the quick decoders leave to capstone */
    COST_SCRATCH = 16,     /* switching to a scratch stack and blocking signals */
    BYTES_PER_UNIT = 8,    /* bytes of unwind information that are interpreted */
    HASHED_PER_UNIT = 128,
};

struct budget {
    int32_t left; /* negative once it is overspent */
};

/* A budget for work that is not part of a walk, and is bounded by its own limits. */
#define BUDGET_UNLIMITED ((struct budget){INT32_MAX})

static inline bool budget_is_spent(const struct budget *budget)
{
    return budget->left < 0;
}

/* Pays for some work. Returns false if the budget does not cover it, and it must not be done. */
static inline bool budget_spend(struct budget *budget, uint32_t units)
{
    if (!budget_is_spent(budget))
        budget->left = units > (uint32_t)budget->left ? -1 : budget->left - (int32_t)units;
    return !budget_is_spent(budget);
}
