/* What one walk has spent, and what it has checked and need not check again. */
#pragma once

#include "registry/module.h"

/* In the units of os/budget.h. jitunwind.h states what these come to. */
enum {
    WORK_FOR_A_WALK = 6000,
    WORK_FOR_A_RULE = 5000, /* less, so that a walk with some cheap misses has all of it left */
};

struct allowance {
    struct budget budget;
    /* The part that went on reading and analysing code. Successive calls of unw_step each get a new
     * budget, since an exception must reach any depth, but they share this. */
    uint32_t spent_on_code;
    struct range library; /* the code of the library that was last found to be loaded */
    uint64_t identity;    /* and its identity's word */
    uint64_t witness;     /* the hash of the last witness that held */
};

static inline void allowance_start(struct allowance *allowance, uint32_t spent_on_code)
{
    allowance->budget.left = WORK_FOR_A_WALK;
    allowance->spent_on_code = spent_on_code;
    allowance->library = (struct range){0};
    allowance->identity = allowance->witness = 0;
}

/* What may go on the code of one rule now. */
static inline int32_t allowance_for_code(const struct allowance *allowance)
{
    int64_t left = WORK_FOR_A_WALK - (int64_t)allowance->spent_on_code;
    left = left < allowance->budget.left ? left : allowance->budget.left;
    return left < 0 ? 0 : left < WORK_FOR_A_RULE ? (int32_t)left : WORK_FOR_A_RULE;
}

static inline void allowance_spend(struct allowance *allowance, uint32_t units, bool is_on_code)
{
    budget_spend(&allowance->budget, units);
    allowance->spent_on_code += is_on_code ? units : 0;
}
