/* What one walk has spent, and what it has checked and need not check again. */
#pragma once

#include "registry/module.h"

/* In the units of os/budget.h. jitunwind.h states what these come to. */
enum {
    WALK_BUDGET = 6000,
    RULE_BUDGET = 5000, /* less, so that a walk with some cheap misses has all of it left */
};

struct walk_state {
    struct budget budget;
    /* The part that went on reading and analysing code. Successive calls of unw_step each get a new
     * budget, since an exception must reach any depth, but they share this. */
    uint32_t spent_on_code;
    struct range library; /* the code of the library that was last found to be loaded */
    uint64_t identity;    /* and its identity's word */
    uint64_t fingerprint; /* the hash of the last witness that held */
};

static inline void walk_state_start(struct walk_state *state, uint32_t spent_on_code)
{
    state->budget.left = WALK_BUDGET;
    state->spent_on_code = spent_on_code;
    state->library = (struct range){0};
    state->identity = state->fingerprint = 0;
}

/* What may go on the code of one rule now. */
static inline int32_t walk_code_budget(const struct walk_state *state)
{
    int64_t left = WALK_BUDGET - (int64_t)state->spent_on_code;
    left = left < state->budget.left ? left : state->budget.left;
    return left < 0 ? 0 : left < RULE_BUDGET ? (int32_t)left : RULE_BUDGET;
}

static inline void walk_spend(struct walk_state *state, uint32_t units, bool is_on_code)
{
    budget_spend(&state->budget, units);
    state->spent_on_code += is_on_code ? units : 0;
}
