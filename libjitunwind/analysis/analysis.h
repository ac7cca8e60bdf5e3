/* Derives rules from machine code alone, for code that has no usable unwind information. analysis.c
 * explains the method. These functions must run on a scratch stack. */
#pragma once

#include "formats/formats.h"

/* The input to an analysis: a position in some code, and what is known about the function around
 * it. */
struct subject {
    const struct arch *arch;
    struct reader *code;
    uint64_t start; /* the function's entry, or 0 if unknown */
    uint64_t end;   /* the function's end, or 0 if unknown */
    struct position position;
    /* The code comes from a JIT or a runtime, whose stubs may make a tail call through any
     * register. */
    bool is_generated;
};

enum { RETURN_IS_OFF_STACK = JITUNWIND_RULE_EXTENDED };

/* Finds the rule at the subject's position, or returns false. A rule that the code does not prove
 * has JITUNWIND_RULE_GUESSED. Where there is no rule, rule->flags is RETURN_IS_OFF_STACK if the
 * code shows that it keeps its return address somewhere else, and otherwise 0. */
bool analysis_rule(const struct subject *subject, struct jitunwind_rule *rule);

/* Returns the distance from SP to the CFA, or -1 if that varies or cannot be found. */
int32_t analysis_frame_size(const struct subject *subject);

/* For a function that can resume at a catch block: returns whether it is overwriting its saved
 * registers at this position. See resuming.c. */
bool analysis_is_resuming(const struct subject *subject);
/* At such a position, returns whether the debugger's hook has yet to be called. If so, the frame
 * itself is still intact. */
bool analysis_will_call(const struct subject *subject);

/* Finds the rule in glibc's swapcontext or setcontext on ARM64, whose CFI does not describe them.
 * Returns false for any other code. In setcontext, the rule has both SIGNAL and EXTENDED, and its
 * base register points to the context that is being loaded. */
bool analysis_ucontext_rule(const struct subject *subject, struct jitunwind_rule *rule);
