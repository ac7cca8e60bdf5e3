/* Helpers that build and inspect a struct jitunwind_rule. */
#pragma once

#include "arch/arch.h"

/* No real frame is this large, and the sum of a few such offsets still fits in 32 bits. */
enum { LARGEST_FRAME = 1 << 28 };

static inline bool offset_is_sane(int64_t offset)
{
    return offset >= -LARGEST_FRAME && offset <= LARGEST_FRAME;
}

/* Sets the rule that holds at any function's first instruction. */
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

static inline void rule_as_outermost(const struct arch *arch, struct jitunwind_rule *rule)
{
    rule_at_entry(arch, JITUNWIND_SOURCE_ANALYSIS, rule);
    rule->flags = JITUNWIND_RULE_OUTERMOST;
}

static inline bool rule_has_no_frame(const struct arch *arch, const struct jitunwind_rule *rule)
{
    return rule->cfa_register == arch->sp && rule->cfa_offset == arch->call_push &&
           !(rule->flags & (JITUNWIND_RULE_INDIRECT | JITUNWIND_RULE_OUTERMOST));
}

/* Sets JITUNWIND_RULE_EXTENDED, and initialises the extended fields so that the rule's meaning does
 * not change. */
static inline void rule_extend(struct jitunwind_rule *rule)
{
    if (rule->flags & JITUNWIND_RULE_EXTENDED)
        return;
    rule->flags |= JITUNWIND_RULE_EXTENDED;
    rule->index_register = rule->return_base = NO_REGISTER;
    rule->slots_base =
        rule->flags & JITUNWIND_RULE_INDIRECT ? (uint8_t)rule->cfa_register : NO_REGISTER;
}

/* Returns the register that the saved registers' offsets count from. NO_REGISTER stands for the
 * CFA. */
static inline uint8_t rule_slots_base(const struct jitunwind_rule *rule)
{
    if (rule->flags & JITUNWIND_RULE_EXTENDED)
        return rule->slots_base;
    return rule->flags & JITUNWIND_RULE_INDIRECT ? (uint8_t)rule->cfa_register : NO_REGISTER;
}

static inline uint8_t rule_return_base(const struct jitunwind_rule *rule)
{
    return rule->flags & JITUNWIND_RULE_EXTENDED ? rule->return_base : NO_REGISTER;
}

/* A place in memory, as an offset from a register's value. A base of NO_REGISTER stands for the
 * CFA. */
struct slot {
    uint8_t base;
    int32_t offset;
};

/* Rewrites a slot relative to the CFA, if that is possible. The rule's CFA must already be set. */
static inline struct slot rule_normalise(const struct jitunwind_rule *rule, struct slot slot)
{
    if (slot.base != rule->cfa_register || rule->flags & JITUNWIND_RULE_INDIRECT)
        return slot;
    return (struct slot){NO_REGISTER, slot.offset - rule->cfa_offset};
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

static inline void rule_save_return_in(struct jitunwind_rule *rule, struct slot slot)
{
    rule_save_return(rule, slot.offset);
    if (slot.base != NO_REGISTER) {
        rule_extend(rule);
        rule->return_base = slot.base;
    }
}

/* Records a saved register. A rule has one base for all of its slots. The first register sets that
 * base, and a later one that needs a different base is marked as lost. */
static inline void rule_save_in(struct jitunwind_rule *rule, unsigned number, struct slot slot)
{
    if (slot.base != rule_slots_base(rule) && !rule->saved) {
        rule_extend(rule);
        rule->slots_base = slot.base;
    }
    if (slot.base == rule_slots_base(rule))
        rule_save(rule, number, slot.offset);
    else
        rule->lost |= BIT(number);
}

static inline void rule_save_vector(struct jitunwind_rule *rule, unsigned index, int32_t offset)
{
    rule->saved_vectors |= BIT(index);
    rule->vector_offsets[index] = offset;
}

/* Marks the vector registers as lost, for a rule from analysis, which does not track them. Only
 * code with no frame has certainly left them alone. */
static inline void rule_lose_vectors(const struct arch *arch, struct jitunwind_rule *rule)
{
    if (arch->id == JITUNWIND_ARCH_ARM64 && !rule_has_no_frame(arch, rule))
        rule->lost_vectors = BIT(JITUNWIND_VECTOR_COUNT) - 1;
}

/* Rebases the slots from SP to the CFA. Some formats give offsets from SP before the size of the
 * frame is known. */
static inline void rule_count_from_cfa(struct jitunwind_rule *rule, int32_t frame_size)
{
    for (uint32_t rest = rule->saved; rest; rest &= rest - 1)
        rule->offsets[lowest_bit(rest)] -= frame_size;
    for (uint32_t rest = rule->saved_vectors; rest; rest &= rest - 1)
        rule->vector_offsets[lowest_bit(rest)] -= frame_size;
}
