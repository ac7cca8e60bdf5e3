/* The state that all the steps of one walk share: its budget, and the checks that it need not
 * repeat. */
#pragma once

#include "registry/module.h"

/* These are in the units of os/budget.h. jitunwind.h says what they amount to. */
enum {
    WALK_BUDGET = 6000,
    /* This is less, so that a walk can still give one rule its full budget after some cheap
     * misses. */
    RULE_BUDGET = 5000,
};

struct walk_state {
    struct budget budget;
    /* The part of the budget that went on reading and analysing code. Each call of unw_step gets a
     * new budget, because an exception must be able to unwind to any depth. But this count carries
     * over from one call to the next. */
    uint32_t spent_on_code;
    struct range library; /* the code of the library that was last verified to be loaded */
    uint64_t identity;    /* identifies the library whose identity was checked last */
    uint64_t fingerprint; /* the hash of the last fingerprint that matched */
};

static inline void walk_state_start(struct walk_state *state, uint32_t spent_on_code)
{
    state->budget.left = WALK_BUDGET;
    state->spent_on_code = spent_on_code;
    state->library = (struct range){0};
    state->identity = state->fingerprint = 0;
}

/* Returns how much the walk may now spend on reading and analysing the code for one rule. */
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
