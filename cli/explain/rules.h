/* Formats and compares unwind rules. A rule says where the caller's registers are, relative to the
 * CFA (canonical frame address), which is the caller's stack pointer. */
#pragma once

#include "base/text.h"

#include <jitunwind.h>

/* The CFA's offsets once the prolog has built the frame. A rule may then use either the stack
 * pointer or the frame pointer as its base, and mean the same. Start with a zeroed struct. */
struct built_frame {
    int32_t from_stack_pointer;
    int32_t from_frame_pointer;
};

/* Call this with each rule from the function's unwind data, in the order of the code. */
void built_frame_learn(struct built_frame *frame, enum jitunwind_arch arch,
                       const struct jitunwind_rule *rule);

/* Two rules that differ may both be true, as when a register's value is in two places. */
bool rules_differ(const struct built_frame *frame, enum jitunwind_arch arch,
                  const struct jitunwind_rule *one, const struct jitunwind_rule *other);

/* Appends a rule, such as "cfa=sp+32 ra@-24 fp@-32". */
void rule_add_text(struct text *line, enum jitunwind_arch arch, const struct jitunwind_rule *rule);
/* Appends the cause of a conflict, such as "x19 is not in its slot". */
void finding_add_text(struct text *line, enum jitunwind_arch arch,
                      struct jitunwind_finding finding);
