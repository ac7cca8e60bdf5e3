#include "walk/ranking.h"

#include "analysis/outline.h"
#include "analysis/search.h"
#include "formats/rule.h"

enum {
    /* In bytes. Only so small a function may be assembly with a wrong rule in its body. */
    LARGEST_HAND_WRITTEN = 512,
};

/* Prologues and epilogues are short, and have no calls. */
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

/* Searches cannot express these, so they cannot be compared. */
static bool is_beyond_check(const struct jitunwind_rule *data)
{
    return data->flags &
           (JITUNWIND_RULE_OUTERMOST | JITUNWIND_RULE_INDIRECT | JITUNWIND_RULE_EXTENDED);
}

/* A register that the data names may hold the return address too, but only the code's is sure to.
 */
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
           outline_fits(arch, outline_of(arch, claim), outline_of(arch, shown));
}

/* The call has overwritten the link register. Outlined code is called without a word in the CFI. */
static bool claims_link_in_caller(const struct subject *subject, const struct jitunwind_rule *data)
{
    return !subject->position.exact && !(data->flags & JITUNWIND_RULE_RETURN_SAVED) &&
           data->return_register == subject->arch->lr;
}

static bool contradicts_itself(const struct arch *arch, struct outline data)
{
    if (data.return_slot != NO_SLOT ? data.return_slot >= 0
                                    : data.cfa_register == arch->fp && data.fp_slot == NO_SLOT)
        return true;
    return data.cfa_register == arch->sp && data.cfa_offset < 0;
}

/* A path from the entry still finds FP's slot, so only an exit shows that it has been reloaded. */
static bool counts_from_callers_fp(const struct arch *arch, struct outline data,
                                   const struct evidence *exit)
{
    return exit->finding >= FOUND_TAIL && data.cfa_register == arch->fp &&
           !(exit->rule.saved & BIT(arch->fp));
}

/* An exit that pops an unknown number of arguments does not give the CFA. It still proves that the
 * frame is gone, which the data may deny. */
static bool describes_a_frame_that_is_gone(const struct arch *arch, struct outline data,
                                           const struct evidence *exit)
{
    return exit->finding == FOUND_RETURN && !(exit->rule.flags & JITUNWIND_RULE_RETURN_SAVED) &&
           (arch->call_push || counts_from_callers_fp(arch, data, exit));
}

/* A call may never return, and then what follows it is other code, at another depth. With a link
 * register such a path loses its return address. Without one, the path is believed only if the
 * data would have the stack out of alignment at the call, which the path does not. */
static bool holds_across_calls(const struct arch *arch, bool is_entered,
                               const struct jitunwind_rule *data, const struct jitunwind_rule *exit)
{
    return !arch->call_push || (is_entered && data->cfa_register == exit->cfa_register &&
                                (data->cfa_offset - exit->cfa_offset) % STACK_ALIGNMENT != 0);
}

/* Assembly may jump on without reloading the link register. Then an exit does not show where the
 * return address is, and the entry does. */
static bool may_abandon_link(const struct subject *subject, const struct jitunwind_rule *data,
                             const struct jitunwind_rule *exit)
{
    return is_small(subject) && data->flags & ~exit->flags & JITUNWIND_RULE_RETURN_SAVED &&
           !fits(subject->arch, data, exit);
}

static bool is_saved_too_early(const struct jitunwind_rule *data,
                               const struct jitunwind_rule *entry)
{
    return data->flags & ~entry->flags & JITUNWIND_RULE_RETURN_SAVED;
}

/* Some compilers describe a prologue only at its end. And clang may move the saving of the link
 * register past the CFI that describes it. */
static bool may_be_in_prologue(const struct subject *subject, const struct jitunwind_rule *data)
{
    const struct arch *arch = subject->arch;
    bool is_near_entry =
        subject->position.pc - subject->start < (uint64_t)nearby.instructions * arch->fixed_length;
    return (is_near_entry && data->cfa_register == arch->sp) || rule_has_no_frame(arch, data) ||
           contradicts_itself(arch, outline_of(arch, data));
}

/* A proof is a path that makes no assumption, to an exit or from the entry, or else two paths that
 * agree, one each way. Leaves what the exit showed in exit, proof or not. */
static const struct jitunwind_rule *prove(const struct subject *subject, bool is_entered,
                                          const struct jitunwind_rule *data, struct evidence *exit,
                                          struct jitunwind_rule *entry)
{
    const struct arch *arch = subject->arch;
    exit->finding = FOUND_NOTHING;
    if (subject->position.exact) {
        exit->finding = search_to_exit(subject, nearby, &exit->rule);
        if (exit->finding == FOUND_PROOF)
            return may_abandon_link(subject, data, &exit->rule) && is_entered &&
                           search_from_entry(subject, subject->start, small_function, entry) ==
                               FOUND_PROOF
                       ? entry
                       : &exit->rule;
        /* Agreement proves nothing here, since both assume that there is no frame at the entry. */
        if (is_entered && may_be_in_prologue(subject, data) &&
            search_from_entry(subject, subject->start, nearby, entry) == FOUND_PROOF &&
            (!fits(arch, data, entry) || is_saved_too_early(data, entry)))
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
    bool is_seconded =
        exit->finding >= FOUND_TAIL && is_entered && !fits(arch, data, &exit->rule) &&
        search_from_entry(subject, subject->start, any_function, entry) == FOUND_PROOF &&
        fits(arch, entry, &exit->rule);
    return is_seconded ? entry : NULL;
}

bool ranking_has_doubt(const struct subject *subject, const struct jitunwind_rule *data)
{
    struct outline claim = outline_of(subject->arch, data);
    if (is_beyond_check(data))
        return subject->position.exact && data->flags & JITUNWIND_RULE_EXTENDED;
    return subject->position.exact || claims_link_in_caller(subject, data) ||
           contradicts_itself(subject->arch, claim) ||
           (is_small(subject) &&
            !outline_is_confirmed(subject, claim, small_function.instructions));
}

/* GCC never says that a register with an expression for its slot has been restored. */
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
    struct outline data = outline_of(arch, rule);
    struct evidence exit;
    struct jitunwind_rule other;
    bool is_on_stack = rule->cfa_register == arch->sp || rule->cfa_register == arch->fp;
    if ((rule_has_no_frame(arch, rule) || !is_on_stack) && analysis_ucontext_rule(subject, rule))
        return true;
    if (is_beyond_check(rule))
        return check_extended(subject, rule);
    const struct jitunwind_rule *better = prove(subject, is_entered, rule, &exit, &other);
    bool counts_from_lost =
        exit.finding == FOUND_LEAVING && exit.rule.lost & BIT(rule->cfa_register);
    if (!better && counts_from_lost && is_entered &&
        search_from_entry(subject, subject->start, small_function, &other) == FOUND_PROOF) {
        *rule = other;
        return true;
    }
    if (!better && exit.finding == FOUND_LEAVING) {
        if (!is_on_stack) /* the data is about a context, and leaves its SP out */
            *rule = exit.rule;
        rule->source = exit.rule.source ? rule->source : JITUNWIND_SOURCE_NONE;
        rule->lost |= exit.rule.lost & ~rule->saved;
        return false;
    }
    if (better && fits(arch, rule, better) &&
        !(better == &other && is_saved_too_early(rule, better)) &&
        !counts_from_callers_fp(arch, data, &exit)) {
        if (subject->position.exact) /* a slot that has been popped may be gone */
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
