/* Showing and comparing rules. */
#pragma once

#include "util/text.h"

#include <jitunwind.h>

enum agreement {
    RULES_SAME,
    RULES_DIFFER,   /* both may be true, as when a register is in two places */
    RULES_CONFLICT, /* they cannot */
};

/* A frame that is built has two bases, and a rule may count from either. Start from {0}. */
struct built_frame {
    int32_t from_stack_pointer;
    int32_t from_frame_pointer;
};

/* Takes each of a function's stated rules, in order. */
void built_frame_learn(struct built_frame *frame, enum jitunwind_arch arch,
                       const struct jitunwind_rule *rule);

enum agreement rules_compare(const struct built_frame *frame, enum jitunwind_arch arch,
                             const struct jitunwind_rule *one, const struct jitunwind_rule *other);

/* Such as "cfa=sp+32 ra@-24 fp@-32". */
void rule_add_text(struct text *line, enum jitunwind_arch arch, const struct jitunwind_rule *rule);
