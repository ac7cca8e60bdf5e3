/* The two searches for a rule: from the position to the function's exit (to_exit.c), and from its
 * entry to the position (from_entry.c). */
#pragma once

#include "analysis/paths.h"

/* How well the code supports a rule that a search has found, from the weakest to the strongest. */
enum finding {
    FOUND_NOTHING,
    /* The rule holds if the code is ordinary. */
    FOUND_HINT,
    /* A hint from a function that has computed gotos, and so has parts that the search did not
     * see. */
    FOUND_NEAR,
    /* A path from a guessed entry reached the position, but only by crossing a call. */
    FOUND_ADJOINING,
    /* The code switches to another stack. The rule is for the old stack, or has no source. */
    FOUND_LEAVING,
    /* A jump leaves with no frame popped before it, as in a stub or at the end of an epilogue. */
    FOUND_TAIL,
    /* As FOUND_TAIL, and the code after the jump has no frame either. */
    FOUND_BARE,
    /* The rule holds if an indirect jump is a computed goto. */
    FOUND_CASE,
    /* The return address is certain, but the caller's SP is not. */
    FOUND_RETURN,
    FOUND_PROOF,
};

/* Both searches return their strongest finding, and leave its rule in *rule. */
enum finding search_to_exit(const struct subject *subject, struct limits limits,
                            struct jitunwind_rule *rule);

/* If no path reaches the position, the result is a hint: the frame at the function's first call, or
 * else the frame once FP is set. If the entry is a guess, a proof must also show that the path is
 * still in the same function when it arrives. */
enum finding search_from_entry(const struct subject *subject, uint64_t entry, struct limits limits,
                               struct jitunwind_rule *rule);

/* Returns whether the code at the subject's position goes on to jump through the same table as the
 * function that starts at entry. */
bool shares_jump_table(const struct subject *subject, uint64_t entry);
