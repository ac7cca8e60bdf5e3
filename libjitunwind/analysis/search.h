/* The two ways to a rule: from the instruction to the function's exit, and from its entry to the
 * instruction. */
#pragma once

#include "analysis/paths.h"

/* In order of strength. */
enum finding {
    FOUND_NOTHING,
    FOUND_HINT, /* a rule that holds if the code is ordinary */
    FOUND_NEAR, /* the same, where the entry's function has computed gotos, and so unseen parts */
    FOUND_ADJOINING, /* the same, where that function runs on to here past a call */
    FOUND_LEAVING,   /* the code leaves this stack; the rule is for the old one, or has no source */
    FOUND_TAIL,   /* a jump out with no frame popped before it: a stub, or the end of an epilogue */
    FOUND_BARE,   /* the same, and the code after the jump has no frame either */
    FOUND_CASE,   /* a rule that holds if an indirect jump is a computed goto */
    FOUND_RETURN, /* the return address is certain, but not the caller's SP */
    FOUND_PROOF,
};

enum finding search_to_exit(const struct subject *subject, struct limits limits,
                            struct jitunwind_rule *rule);

/* Where no path reaches the instruction, the hint is the frame at the function's first call,
 * or else once it has a frame pointer. If the entry is a guess, a path must also show that it is
 * still in the same function when it gets there. */
enum finding search_from_entry(const struct subject *subject, uint64_t entry, struct limits limits,
                               struct jitunwind_rule *rule);

/* Whether the code at the subject's instruction goes on to jump through the same table as the
 * function that starts at entry. */
bool shares_jump_table(const struct subject *subject, uint64_t entry);
