#include "analysis/conventions.h"

#include "analysis/decoder.h"
#include "analysis/search.h"
#include "formats/rule.h"

enum { LONGEST_LEAD = 4 /* in instructions */ };

static const struct limits prologue = {.instructions = 48};
static const struct limits whole_function = {.instructions = 2048, .cross_calls = true};

static bool has_record(const struct arch *arch, const struct jitunwind_rule *rule)
{
    return (rule->flags & ~(uint32_t)JITUNWIND_RULE_GUESSED) == JITUNWIND_RULE_RETURN_SAVED &&
           rule->saved & BIT(arch->fp) &&
           rule->offsets[arch->fp] == rule->return_offset - WORD_SIZE;
}

static bool counts_from_record(const struct arch *arch, const struct jitunwind_rule *rule)
{
    return has_record(arch, rule) && rule->cfa_register == arch->fp &&
           rule->cfa_offset == -rule->offsets[arch->fp];
}

/* Finds the rule that the prologue sets up, if that makes FP point to a frame record. The body may
 * save more registers, so those that the prologue does not save count as lost. */
static bool find_record_in_prologue(const struct subject *subject, struct jitunwind_rule *rule)
{
    const struct arch *arch = subject->arch;
    enum finding finding =
        subject->start ? search_from_entry(subject, subject->start, prologue, rule) : FOUND_NOTHING;
    if (finding == FOUND_NOTHING || !counts_from_record(arch, rule))
        return false;
    if (finding != FOUND_PROOF)
        rule->lost = arch->callee_saved & ~rule->saved;
    rule->flags &= ~(uint32_t)JITUNWIND_RULE_GUESSED;
    return true;
}

/* On x86-64 a record lies at the top of its frame. On ARM64 it may lie anywhere, so this rule's CFA
 * is only a lower bound there. */
static void give_bare_record(const struct arch *arch, struct jitunwind_rule *rule)
{
    *rule = (struct jitunwind_rule){.struct_size = sizeof *rule,
                                    .source = arch->call_push ? JITUNWIND_SOURCE_ANALYSIS
                                                              : JITUNWIND_SOURCE_FRAME_POINTER,
                                    .flags = arch->call_push ? 0 : JITUNWIND_RULE_GUESSED,
                                    .cfa_register = arch->fp,
                                    .cfa_offset = RECORD_SIZE,
                                    .lost = arch->callee_saved & ~BIT(arch->fp)};
    rule_save_return(rule, -WORD_SIZE);
    rule_save(rule, arch->fp, -RECORD_SIZE);
    rule_lose_vectors(arch, rule);
}

/* Returns whether the straight-line code just before the position reloads FP. On x86-64 it can see
 * only a one-byte instruction, such as leave or pop. */
static bool has_restored_fp(const struct subject *subject)
{
    const struct arch *arch = subject->arch;
    const uint8_t length = arch->fixed_length ? arch->fixed_length : 1;
    struct instruction before;
    uint64_t address = subject->position.pc - length;
    for (int i = 0;
         i < (arch->fixed_length ? LONGEST_LEAD : 1) && subject_holds(subject, address) &&
         decode(arch, subject->code, address, &before) && before.length == length &&
         before.flow == FLOW_NEXT;
         i++, address -= length) {
        for (unsigned j = 0; j < before.effect_count; j++) {
            if (before.effects[j].kind == EFFECT_LOAD && before.effects[j].target == arch->fp)
                return true;
        }
    }
    return false;
}

/* At a call, the record is in place. Elsewhere the code has to show whether it is, and the
 * declaration decides only where the code proves nothing. */
static void with_frame_pointer(const struct subject *subject, struct jitunwind_rule *rule)
{
    const struct arch *arch = subject->arch;
    bool is_exact = subject->position.exact;
    if (!is_exact && find_record_in_prologue(subject, rule))
        return;
    /* A registered method may be a stub with no record, and on ARM64 only the code shows where the
     * frame ends. At other return addresses, the declaration is enough. */
    bool is_analysed =
        (is_exact || subject->start || !arch->call_push) && analysis_rule(subject, rule);
    if (is_analysed && (!(rule->flags & JITUNWIND_RULE_GUESSED) || counts_from_record(arch, rule)))
        return;
    if (is_exact && has_restored_fp(subject))
        rule_at_entry(arch, JITUNWIND_SOURCE_ANALYSIS, rule);
    else if (is_analysed && is_exact && rule_has_no_frame(arch, rule) && subject->start &&
             !find_record_in_prologue(subject, &(struct jitunwind_rule){0}))
        return;
    else if (!is_exact || !find_record_in_prologue(subject, rule))
        give_bare_record(arch, rule);
    rule->flags |= is_exact ? JITUNWIND_RULE_GUESSED : 0;
}

static bool pushes_link_through(const struct subject *subject, uint8_t number)
{
    const struct arch *arch = subject->arch;
    struct instruction instruction;
    for (uint64_t i = 0;
         subject->start && i < LONGEST_LEAD &&
         decode(arch, subject->code, subject->start + i * arch->fixed_length, &instruction) &&
         instruction.flow == FLOW_NEXT;
         i++) {
        for (unsigned j = 0; j < instruction.effect_count; j++) {
            struct effect effect = instruction.effects[j];
            if (effect.kind == EFFECT_STORE && effect.target == arch->lr)
                return effect.source == number;
        }
    }
    return false;
}

/* A function on the second stack is analysed as if the stack register were SP. Other functions are
 * helpers, which use the ordinary stack, and may save and reload the register but do not move it.
 */
static bool with_second_stack(const struct subject *subject, uint8_t number,
                              struct jitunwind_rule *rule)
{
    if (!pushes_link_through(subject, number)) {
        bool is_found = analysis_rule(subject, rule);
        rule->lost &= ~BIT(number);
        return is_found;
    }
    struct arch arch = *subject->arch;
    struct subject moved = *subject;
    arch.sp = number;
    arch.callee_saved &= ~BIT(number);
    arch.spills_sp = true;
    moved.arch = &arch;
    bool is_found = search_from_entry(&moved, moved.start, whole_function, rule) == FOUND_PROOF ||
                    analysis_rule(&moved, rule);
    rule->lost |= BIT(number);
    return is_found;
}

bool conventions_rule(const struct subject *subject, struct conventions conventions,
                      struct jitunwind_rule *rule)
{
    const struct arch *arch = subject->arch;
    struct jitunwind_rule from_fp;
    if (conventions.stack_register)
        return with_second_stack(subject, conventions.stack_register, rule);
    if (conventions.keeps_frame_pointer) {
        with_frame_pointer(subject, rule);
        return true;
    }
    if (!analysis_rule(subject, rule))
        return false;
    /* A JIT's callee may leave SP lower than its caller had it, as HotSpot's interpreter does. So
     * where the prologue sets FP, the rule counts from that. */
    if (subject->is_generated && !subject->position.exact && rule->cfa_register == arch->sp &&
        has_record(arch, rule) && find_record_in_prologue(subject, &from_fp) &&
        from_fp.return_offset == rule->return_offset) {
        rule->cfa_register = arch->fp;
        rule->cfa_offset = from_fp.cfa_offset;
    }
    return true;
}
