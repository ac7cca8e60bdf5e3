#include "cli/explain/rules.h"

enum { FIRST_SAVED_VECTOR = 8 };

static bool has(uint32_t mask, unsigned number)
{
    return mask >> number & 1;
}

static bool slots_differ(uint32_t both, const int32_t *one, const int32_t *other, unsigned count)
{
    for (unsigned number = 0; number < count; number++) {
        if (has(both, number) && one[number] != other[number])
            return true;
    }
    return false;
}

static bool counts_from_stack(enum jitunwind_arch arch, const struct jitunwind_rule *rule)
{
    return rule->cfa_register ==
           (arch == JITUNWIND_ARCH_ARM64 ? JITUNWIND_ARM64_SP : JITUNWIND_X64_RSP);
}

void built_frame_learn(struct built_frame *frame, enum jitunwind_arch arch,
                       const struct jitunwind_rule *rule)
{
    if (!counts_from_stack(arch, rule) && !frame->from_frame_pointer)
        frame->from_frame_pointer = rule->cfa_offset;
    if (counts_from_stack(arch, rule) && rule->cfa_offset > frame->from_stack_pointer)
        frame->from_stack_pointer = rule->cfa_offset;
}

static bool is_built(const struct built_frame *frame, enum jitunwind_arch arch,
                     const struct jitunwind_rule *rule)
{
    return rule->cfa_offset ==
           (counts_from_stack(arch, rule) ? frame->from_stack_pointer : frame->from_frame_pointer);
}

bool rules_differ(const struct built_frame *frame, enum jitunwind_arch arch,
                  const struct jitunwind_rule *one, const struct jitunwind_rule *other)
{
    const uint32_t shape =
        JITUNWIND_RULE_OUTERMOST | JITUNWIND_RULE_INDIRECT | JITUNWIND_RULE_RETURN_SAVED;
    if ((one->flags | other->flags) & JITUNWIND_RULE_OUTERMOST)
        return !(one->flags & other->flags & JITUNWIND_RULE_OUTERMOST);
    bool same_cfa = one->cfa_register == other->cfa_register
                        ? one->cfa_offset == other->cfa_offset
                        : is_built(frame, arch, one) && is_built(frame, arch, other);
    bool same_return = one->flags & JITUNWIND_RULE_RETURN_SAVED
                           ? one->return_offset == other->return_offset
                           : one->return_register == other->return_register;
    return (one->flags ^ other->flags) & shape || !same_cfa || !same_return ||
           one->saved != other->saved || one->lost != other->lost ||
           one->saved_vectors != other->saved_vectors ||
           slots_differ(one->saved, one->offsets, other->offsets, JITUNWIND_REGISTER_COUNT) ||
           slots_differ(one->saved_vectors, one->vector_offsets, other->vector_offsets,
                        JITUNWIND_VECTOR_COUNT);
}

static void add_register(struct text *line, enum jitunwind_arch arch, unsigned number)
{
    static const char *const x64[] = {"rax", "rdx", "rcx", "rbx", "rsi", "rdi", "rbp", "rsp"};
    static const char *const arm64[] = {"fp", "lr", "sp"};
    if (arch == JITUNWIND_ARCH_X64 && number <= JITUNWIND_X64_RSP)
        text_add(line, x64[number]);
    else if (arch == JITUNWIND_ARCH_ARM64 && number >= JITUNWIND_ARM64_FP &&
             number <= JITUNWIND_ARM64_SP)
        text_add(line, arm64[number - JITUNWIND_ARM64_FP]);
    else
        text_format(line, "%c%u", arch == JITUNWIND_ARCH_X64 ? 'r' : 'x', number);
}

/* Appends where a register is saved. The offset is from the CFA, unless a base register is
 * shown. */
static void add_slot(struct text *line, enum jitunwind_arch arch, const struct jitunwind_rule *rule,
                     uint8_t base, int32_t offset)
{
    text_add(line, "@");
    if (rule->flags & JITUNWIND_RULE_EXTENDED && base != JITUNWIND_NO_REGISTER)
        add_register(line, arch, base);
    text_format(line, "%+d", offset);
}

static void add_saved(struct text *line, enum jitunwind_arch arch,
                      const struct jitunwind_rule *rule)
{
    for (unsigned number = 0; number < JITUNWIND_REGISTER_COUNT; number++) {
        if (!has(rule->saved | rule->lost, number))
            continue;
        text_add(line, " ");
        add_register(line, arch, number);
        if (has(rule->saved, number))
            add_slot(line, arch, rule, rule->slots_base, rule->offsets[number]);
        else
            text_add(line, "=?");
    }
    for (unsigned number = 0; number < JITUNWIND_VECTOR_COUNT; number++) {
        if (has(rule->saved_vectors, number))
            text_format(line, " d%u@%+d", FIRST_SAVED_VECTOR + number,
                        rule->vector_offsets[number]);
    }
}

void rule_add_text(struct text *line, enum jitunwind_arch arch, const struct jitunwind_rule *rule)
{
    bool is_indirect = rule->flags & JITUNWIND_RULE_INDIRECT;
    if (rule->flags & JITUNWIND_RULE_OUTERMOST) {
        text_add(line, "outermost");
        return;
    }
    text_add(line, is_indirect ? "cfa=[" : "cfa=");
    add_register(line, arch, rule->cfa_register);
    if (rule->flags & JITUNWIND_RULE_EXTENDED && rule->index_register != JITUNWIND_NO_REGISTER) {
        text_add(line, "+8*");
        add_register(line, arch, rule->index_register);
    }
    text_format(line, "%+d%s", rule->cfa_offset, is_indirect ? "]" : "");
    if (rule->cfa_addend)
        text_format(line, "%+d", rule->cfa_addend);
    text_add(line, " ra");
    if (rule->flags & JITUNWIND_RULE_RETURN_SAVED) {
        add_slot(line, arch, rule, rule->return_base, rule->return_offset);
    } else {
        text_add(line, "=");
        add_register(line, arch, rule->return_register);
    }
    add_saved(line, arch, rule);
    if (rule->flags & JITUNWIND_RULE_GUESSED)
        text_add(line, " (guess)");
}

void finding_add_text(struct text *line, enum jitunwind_arch arch, struct jitunwind_finding finding)
{
    if (finding.verdict == JITUNWIND_CONFLICT_CFA) {
        text_add(line, "the CFA is wrong");
    } else if (finding.verdict == JITUNWIND_CONFLICT_RETURN) {
        text_add(line, "the return address is not there");
    } else if (finding.verdict == JITUNWIND_CONFLICT_VECTOR) {
        text_format(line, "d%u is not in its slot", FIRST_SAVED_VECTOR + finding.number);
    } else {
        add_register(line, arch, finding.number);
        text_add(line, finding.verdict == JITUNWIND_CONFLICT_SLOT ? " is not in its slot"
                                                                  : " has been overwritten");
    }
}
