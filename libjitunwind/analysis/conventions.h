/* Analysis of generated code, helped by what its JIT has declared about all of its frames. These
 * functions must run on a scratch stack. */
#pragma once

#include "analysis/analysis.h"

struct conventions {
    bool keeps_frame_pointer; /* see JITUNWIND_FRAME_POINTERS */
    uint8_t stack_register;   /* see JITUNWIND_CODE_STACK_REGISTER; 0 if there is none */
};

/* Like analysis_rule. A rule for a frame on the second stack has the stack register as its
 * cfa_register. */
bool conventions_rule(const struct subject *subject, struct conventions conventions,
                      struct jitunwind_rule *rule);
