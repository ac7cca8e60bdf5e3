/* Building a struct jitunwind_rule. */
#pragma once

#include "arch/arch.h"

/* No real frame is this large, and sums of a few such offsets fit 32 bits. */
enum { LARGEST_FRAME = 1 << 28 };

static inline bool offset_is_sane(int64_t offset)
{
    return offset >= -LARGEST_FRAME && offset <= LARGEST_FRAME;
}

/* The rule at a function's first instruction. */
static inline void rule_at_entry(const struct arch *arch, enum jitunwind_source source,
                                 struct jitunwind_rule *rule)
{
    *rule = (struct jitunwind_rule){.struct_size = sizeof *rule,
                                    .source = source,
                                    .cfa_register = arch->sp,
                                    .cfa_offset = arch->call_push};
    if (arch->call_push) {
        rule->flags = JITUNWIND_RULE_RETURN_SAVED;
        rule->return_offset = -WORD_SIZE;
    } else {
        rule->return_register = arch->lr;
    }
}

static inline bool rule_has_no_frame(const struct arch *arch, const struct jitunwind_rule *rule)
{
    return rule->cfa_register == arch->sp && rule->cfa_offset == arch->call_push &&
           !(rule->flags & (JITUNWIND_RULE_INDIRECT | JITUNWIND_RULE_OUTERMOST));
}

static inline void rule_save_return(struct jitunwind_rule *rule, int32_t offset)
{
    rule->flags |= JITUNWIND_RULE_RETURN_SAVED;
    rule->return_register = 0;
    rule->return_offset = offset;
}

static inline void rule_save(struct jitunwind_rule *rule, unsigned number, int32_t offset)
{
    rule->saved |= BIT(number);
    rule->offsets[number] = offset;
}

static inline void rule_save_vector(struct jitunwind_rule *rule, unsigned index, int32_t offset)
{
    rule->saved_vectors |= BIT(index);
    rule->vector_offsets[index] = offset;
}

/* Analysis does not follow vector registers. Only code with no frame has surely left them alone. */
static inline void rule_doubt_vectors(const struct arch *arch, struct jitunwind_rule *rule)
{
    if (arch->id == JITUNWIND_ARCH_ARM64 && !rule_has_no_frame(arch, rule))
        rule->lost_vectors = BIT(JITUNWIND_VECTOR_COUNT) - 1;
}

/* For formats that count slots up from the stack pointer, before the frame's size is known. */
static inline void rule_count_from_cfa(struct jitunwind_rule *rule, int32_t frame_size)
{
    for (uint32_t rest = rule->saved; rest; rest &= rest - 1)
        rule->offsets[lowest_bit(rest)] -= frame_size;
    for (uint32_t rest = rule->saved_vectors; rest; rest &= rest - 1)
        rule->vector_offsets[lowest_bit(rest)] -= frame_size;
}
