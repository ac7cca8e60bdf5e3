/* Showing and comparing rules. */
#pragma once

#include "base/text.h"

#include <jitunwind.h>

/* A frame that is built has two bases, and a rule may count from either. Start from {0}. */
struct built_frame {
    int32_t from_stack_pointer;
    int32_t from_frame_pointer;
};

/* Takes each of a function's stated rules, in order. */
void built_frame_learn(struct built_frame *frame, enum jitunwind_arch arch,
                       const struct jitunwind_rule *rule);

/* Rules that differ may both be true, as when a register is in two places. */
bool rules_differ(const struct built_frame *frame, enum jitunwind_arch arch,
                  const struct jitunwind_rule *one, const struct jitunwind_rule *other);

/* Such as "cfa=sp+32 ra@-24 fp@-32". */
void rule_add_text(struct text *line, enum jitunwind_arch arch, const struct jitunwind_rule *rule);
/* Such as "x19 is not in its slot". */
void finding_add_text(struct text *line, enum jitunwind_arch arch,
                      struct jitunwind_finding finding);
