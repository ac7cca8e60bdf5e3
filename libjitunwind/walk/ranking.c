#include "walk/ranking.h"

#include "analysis/search.h"
#include "analysis/summary.h"
#include "formats/rule.h"

enum {
    /* In bytes. Only a function this small is suspected of being assembly with a wrong rule in its
     * body. */
    LARGEST_HAND_WRITTEN = 512,
};

/* The limits of the searches. The first suits prologues and epilogues, which are short and make no
 * calls. */
static const struct limits nearby = {.instructions = 32, .skips_switches = true};
static const struct limits small_function = {
    .instructions = LARGEST_HAND_WRITTEN / 4, .cross_calls = true, .skips_switches = true};
static const struct limits any_function = {
    .instructions = 2048, .cross_calls = true, .skips_switches = true};

struct evidence {
    enum finding finding;
    struct jitunwind_rule rule;
};

static bool is_small(const struct subject *subject)
{
    return subject->end - subject->start <= LARGEST_HAND_WRITTEN;
}

/* The searches cannot express these kinds of rule, so there is nothing to compare them with. */
static bool is_incomparable(const struct jitunwind_rule *data)
{
    return data->flags &
           (JITUNWIND_RULE_OUTERMOST | JITUNWIND_RULE_INDIRECT | JITUNWIND_RULE_EXTENDED);
}

/* Returns whether the data puts the return address in a register where the code does not. That
 * register may hold a copy, but only the place that the code uses is certain. */
static bool has_return_elsewhere(const struct jitunwind_rule *claim,
                                 const struct jitunwind_rule *shown)
{
    return !(claim->flags & JITUNWIND_RULE_RETURN_SAVED) &&
           (shown->flags & JITUNWIND_RULE_RETURN_SAVED ||
            shown->return_register != claim->return_register);
}

static bool fits(const struct arch *arch, const struct jitunwind_rule *claim,
                 const struct jitunwind_rule *shown)
{
    if (shown->flags & JITUNWIND_RULE_OUTERMOST || has_return_elsewhere(claim, shown) ||
        (arch->call_push && rule_return_base(shown) != NO_REGISTER))
        return false;
    return shown->flags & JITUNWIND_RULE_INDIRECT ||
           summary_fits(arch, summary_of(arch, claim), summary_of(arch, shown));
}

/* Returns whether the data says that a caller's return address is in the link register, which its
 * call has overwritten. This happens because calls to outlined code get no CFI. */
static bool claims_link_in_caller(const struct subject *subject, const struct jitunwind_rule *data)
{
    return !subject->position.exact && !(data->flags & JITUNWIND_RULE_RETURN_SAVED) &&
           data->return_register == subject->arch->lr;
}

static bool contradicts_itself(const struct arch *arch, struct frame_summary data)
{
    if (data.return_slot != NO_SLOT ? data.return_slot >= 0
                                    : data.cfa_register == arch->fp && data.fp_slot == NO_SLOT)
        return true;
    return data.cfa_register == arch->sp && data.cfa_offset < 0;
}

/* Returns whether the data counts from FP after the epilogue has restored the caller's FP. Only a
 * path to an exit shows that, since a path from the entry still finds FP in its slot. */
static bool counts_from_callers_fp(const struct arch *arch, struct frame_summary data,
                                   const struct evidence *exit)
{
    return exit->finding >= FOUND_TAIL && data.cfa_register == arch->fp &&
           !(exit->rule.saved & BIT(arch->fp));
}

/* An exit that pops an unknown number of arguments does not give the CFA. It can still prove that
 * the frame is already gone, while the data says otherwise. */
static bool describes_a_frame_that_is_gone(const struct arch *arch, struct frame_summary data,
                                           const struct evidence *exit)
{
    return exit->finding == FOUND_RETURN && !(exit->rule.flags & JITUNWIND_RULE_RETURN_SAVED) &&
           (arch->call_push || counts_from_callers_fp(arch, data, exit));
}

/* Returns whether a path that crossed a call may overrule the data. The call may never return, and
 * what follows it is then other code with another frame size. On ARM64, such a path loses its
 * return address and so is never a proof. On x86-64, the path is believed only if the data would
 * leave the stack misaligned at the call, and the path does not. */
static bool holds_across_calls(const struct arch *arch, bool is_entered,
                               const struct jitunwind_rule *data, const struct jitunwind_rule *exit)
{
    return !arch->call_push || (is_entered && data->cfa_register == exit->cfa_register &&
                                (data->cfa_offset - exit->cfa_offset) % STACK_ALIGNMENT != 0);
}

/* Assembly may leave by a jump without reloading the link register. Its exit then does not show
 * where the return address is, but a path from the entry does. */
static bool may_skip_lr_reload(const struct subject *subject, const struct jitunwind_rule *data,
                               const struct jitunwind_rule *exit)
{
    return is_small(subject) && data->flags & ~exit->flags & JITUNWIND_RULE_RETURN_SAVED &&
           !fits(subject->arch, data, exit);
}

/* clang may move the saving of the link register past the CFI that describes it. A slot above the
 * CFA is another matter: the loader's lazy resolver is entered with the link register pushed. */
static bool is_saved_too_early(const struct arch *arch, const struct jitunwind_rule *data,
                               const struct jitunwind_rule *entry)
{
    return data->flags & ~entry->flags & JITUNWIND_RULE_RETURN_SAVED &&
           summary_of(arch, data).return_slot < 0 && data->cfa_register == entry->cfa_register &&
           data->cfa_offset == entry->cfa_offset;
}

static bool is_near_entry(const struct subject *subject)
{
    return subject->position.pc - subject->start <
           (uint64_t)nearby.instructions * subject->arch->fixed_length;
}

/* Some compilers describe a whole prologue only at its end. */
static bool may_lag_behind_prologue(const struct arch *arch, const struct jitunwind_rule *data)
{
    return rule_has_no_frame(arch, data) || contradicts_itself(arch, summary_of(arch, data));
}

/* Tries to prove the rule from the code, and returns it or NULL. A proof is one path that makes no
 * assumption, either to an exit or from the entry, or else one path each way that agree. *exit gets
 * what the search to an exit found, whether or not that is a proof. */
static const struct jitunwind_rule *prove(const struct subject *subject, bool is_entered,
                                          const struct jitunwind_rule *data, struct evidence *exit,
                                          struct jitunwind_rule *entry)
{
    const struct arch *arch = subject->arch;
    exit->finding = FOUND_NOTHING;
    if (subject->position.exact) {
        exit->finding = search_to_exit(subject, nearby, &exit->rule);
        if (exit->finding == FOUND_PROOF)
            return may_skip_lr_reload(subject, data, &exit->rule) && is_entered &&
                           search_from_entry(subject, subject->start, small_function, entry) ==
                               FOUND_PROOF
                       ? entry
                       : &exit->rule;
        /* A path from the entry that agrees with the data proves nothing here, since both assume
         * that there is no frame at the entry. */
        bool may_lag = may_lag_behind_prologue(arch, data);
        if (is_entered && (may_lag || is_near_entry(subject)) &&
            search_from_entry(subject, subject->start, nearby, entry) == FOUND_PROOF &&
            ((may_lag && !fits(arch, data, entry)) || is_saved_too_early(arch, data, entry)))
            return entry;
    }
    struct evidence far;
    if (is_small(subject) &&
        (far.finding = search_to_exit(subject, small_function, &far.rule)) == FOUND_PROOF) {
        *exit = far;
        if (fits(arch, data, &exit->rule) ||
            holds_across_calls(arch, is_entered, data, &exit->rule))
            return &exit->rule;
    }
    bool both_agree =
        exit->finding >= FOUND_TAIL && is_entered && !fits(arch, data, &exit->rule) &&
        search_from_entry(subject, subject->start, any_function, entry) == FOUND_PROOF &&
        fits(arch, entry, &exit->rule);
    return both_agree ? entry : NULL;
}

bool ranking_needs_check(const struct subject *subject, const struct jitunwind_rule *data)
{
    struct frame_summary claim = summary_of(subject->arch, data);
    if (is_incomparable(data))
        return subject->position.exact && data->flags & JITUNWIND_RULE_EXTENDED;
    return subject->position.exact || claims_link_in_caller(subject, data) ||
           contradicts_itself(subject->arch, claim) ||
           (is_small(subject) &&
            !summary_is_confirmed(subject, claim, small_function.instructions));
}

/* GCC emits no CFI when it restores a register whose slot an expression describes, so such a rule
 * is stale in the epilogue. */
static bool check_extended(const struct subject *subject, struct jitunwind_rule *rule)
{
    struct jitunwind_rule exit;
    bool is_proved = rule->flags & JITUNWIND_RULE_EXTENDED && subject->position.exact &&
                     search_to_exit(subject, nearby, &exit) == FOUND_PROOF;
    if (is_proved)
        *rule = exit;
    else if (rule_has_no_frame(subject->arch, rule) && rule_slots_base(rule) == subject->arch->fp)
        rule->saved = 0;
    return is_proved;
}

bool ranking_check(const struct subject *subject, bool is_entered, struct jitunwind_rule *rule)
{
    const struct arch *arch = subject->arch;
    struct frame_summary data = summary_of(arch, rule);
    struct evidence exit;
    struct jitunwind_rule other;
    bool is_on_stack = rule->cfa_register == arch->sp || rule->cfa_register == arch->fp;
    if ((rule_has_no_frame(arch, rule) || !is_on_stack) && analysis_ucontext_rule(subject, rule))
        return true;
    if (is_incomparable(rule))
        return check_extended(subject, rule);
    const struct jitunwind_rule *better = prove(subject, is_entered, rule, &exit, &other);
    /* NOLINTBEGIN(clang-analyzer-core.UndefinedBinaryOperatorResult): the CFA has a register */
    bool counts_from_lost =
        exit.finding == FOUND_LEAVING && exit.rule.lost & BIT(rule->cfa_register);
    /* NOLINTEND(clang-analyzer-core.UndefinedBinaryOperatorResult) */
    if (!better && counts_from_lost && is_entered &&
        search_from_entry(subject, subject->start, small_function, &other) == FOUND_PROOF) {
        *rule = other;
        return true;
    }
    if (!better && exit.finding == FOUND_LEAVING) {
        /* The data describes a saved context, and leaves out that context's SP. */
        if (!is_on_stack)
            *rule = exit.rule;
        rule->source = exit.rule.source ? rule->source : JITUNWIND_SOURCE_NONE;
        rule->lost |= exit.rule.lost & ~rule->saved;
        return false;
    }
    if (better && fits(arch, rule, better) &&
        !(better == &other && is_saved_too_early(arch, rule, better)) &&
        !counts_from_callers_fp(arch, data, &exit)) {
        /* A signal may have overwritten a slot that is already popped, so those are dropped. */
        if (subject->position.exact)
            rule->saved &= better->saved | better->lost;
        return false;
    }
    if (!better && describes_a_frame_that_is_gone(arch, data, &exit)) {
        better = &exit.rule;
    } else if (!better &&
               (contradicts_itself(arch, data) || claims_link_in_caller(subject, rule))) {
        struct subject code = *subject;
        code.start = is_entered ? subject->start : 0;
        better = analysis_rule(&code, &other) ? &other : NULL;
    }
    if (better)
        *rule = *better;
    return better != NULL;
}
