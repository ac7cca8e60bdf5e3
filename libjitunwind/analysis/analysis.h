/* Rules from the code itself. These must run on a scratch stack. */
#pragma once

#include "formats/formats.h"

struct subject {
    const struct arch *arch;
    struct reader *code;
    uint64_t start; /* where the function is entered, or 0 if that is unknown */
    uint64_t end;   /* 0 if unknown */
    struct position position;
    bool is_generated; /* by a JIT or a runtime, whose stubs jump on through any register */
};

bool analysis_rule(const struct subject *subject, struct jitunwind_rule *rule);

/* From SP to the CFA, or -1 if that is not fixed or cannot be found. */
int32_t analysis_frame_size(const struct subject *subject);

/* In a function that can resume a catch: whether its saved registers are being replaced. */
bool analysis_is_resuming(const struct subject *subject);
/* There, whether the hook has yet to be called, so that the frame itself is whole. */
bool analysis_will_call(const struct subject *subject);

/* For an instruction in glibc's swapcontext or setcontext on ARM64, whose CFI says nothing. In
 * setcontext the rule is both SIGNAL and EXTENDED: its base points to the context that is loaded.
 */
bool analysis_ucontext_rule(const struct subject *subject, struct jitunwind_rule *rule);
