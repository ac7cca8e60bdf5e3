/* CFI is not always the truth. Assembly gets it wrong, and some compilers describe only the body
 * of a function. It is overruled by what the code proves, never by a guess. */
#include "analysis/search.h"
#include "formats/rule.h"

enum {
    NEARBY = 32, /* instructions: prologues and epilogues are short */
    WHOLE_FUNCTION = 4096,
    LARGEST_HAND_WRITTEN = 512, /* bytes; larger functions are believed in their bodies */
};

static bool same_slot(const struct jitunwind_rule *a, const struct jitunwind_rule *b,
                      unsigned number)
{
    return (a->saved & b->saved & BIT(number)) && a->offsets[number] == b->offsets[number];
}

/* A value may be both in its register and in its slot, and a frame may have two bases. */
static bool agree(const struct arch *arch, const struct jitunwind_rule *claim,
                  const struct jitunwind_rule *proof)
{
    if (proof->flags & JITUNWIND_RULE_OUTERMOST)
        return false;
    if (proof->flags & JITUNWIND_RULE_RETURN_SAVED &&
        (!(claim->flags & JITUNWIND_RULE_RETURN_SAVED) ||
         claim->return_offset != proof->return_offset))
        return false;
    if (proof->saved & BIT(arch->fp) && !same_slot(claim, proof, arch->fp))
        return false;
    if (claim->cfa_register == proof->cfa_register)
        return claim->cfa_offset == proof->cfa_offset;
    if (claim->cfa_register != arch->fp)
        return true;
    return same_slot(claim, proof, arch->fp) && claim->cfa_offset == -claim->offsets[arch->fp];
}

static bool cannot_hold(const struct arch *arch, const struct jitunwind_rule *claim)
{
    if (claim->flags & JITUNWIND_RULE_RETURN_SAVED
            ? claim->return_offset >= 0
            : claim->cfa_register == arch->fp && !(claim->saved & BIT(arch->fp)))
        return true;
    return claim->cfa_register == arch->sp && claim->cfa_offset < 0;
}

static bool prove_nearby(const struct subject *subject, bool starts_at_entry,
                         const struct jitunwind_rule *claim, struct jitunwind_rule *proof)
{
    const struct arch *arch = subject->arch;
    const struct limits nearby = {NEARBY, false, false};
    enum finding finding = search_to_exit(subject, nearby, proof);
    bool is_impossible = cannot_hold(arch, claim);
    if (finding == FOUND_PROOF || (finding == FOUND_TAIL && is_impossible))
        return true;
    /* Perhaps the end of an epilogue that pops arguments. */
    if (finding == FOUND_RETURN && !(proof->flags & JITUNWIND_RULE_RETURN_SAVED))
        return true;
    if (!starts_at_entry)
        return false;
    /* Perhaps a prologue that is described at its end. Agreement proves nothing here, since both
     * assume that the function is entered with no frame. */
    if (rule_has_no_frame(arch, claim) || is_impossible)
        return search_from_entry(subject, subject->start, nearby, proof) == FOUND_PROOF &&
               !agree(arch, claim, proof);
    return finding == FOUND_TAIL && /* perhaps the end of an epilogue that is not described */
           search_from_entry(subject, subject->start, (struct limits){WHOLE_FUNCTION, true, false},
                             proof) == FOUND_PROOF &&
           rule_has_no_frame(arch, proof);
}

static bool prove_across_calls(const struct subject *subject, bool starts_at_entry,
                               const struct jitunwind_rule *claim, struct jitunwind_rule *proof)
{
    const struct arch *arch = subject->arch;
    const struct limits limits = {LARGEST_HAND_WRITTEN / 4, true, false};
    if (subject->end - subject->start > LARGEST_HAND_WRITTEN ||
        search_to_exit(subject, limits, proof) != FOUND_PROOF)
        return false;
    if (!arch->call_push || agree(arch, claim, proof))
        return true;
    if (!starts_at_entry) /* its author meant it to be unusual */
        return false;
    /* The proof has the stack aligned at calls, so this claim does not. */
    if (claim->cfa_register == proof->cfa_register &&
        (claim->cfa_offset - proof->cfa_offset) % STACK_ALIGNMENT != 0)
        return true;
    /* Where arguments are pushed, what follows a call that never returns may be at another depth.
     */
    struct jitunwind_rule second;
    return search_from_entry(subject, subject->start, limits, &second) == FOUND_PROOF &&
           agree(arch, &second, proof) && !agree(arch, claim, &second);
}

bool analysis_correct(const struct subject *subject, bool starts_at_entry,
                      struct jitunwind_rule *rule)
{
    struct jitunwind_rule proof;
    if (rule->flags & (JITUNWIND_RULE_OUTERMOST | JITUNWIND_RULE_INDIRECT))
        return false;
    bool proven =
        (subject->position.exact && prove_nearby(subject, starts_at_entry, rule, &proof)) ||
        prove_across_calls(subject, starts_at_entry, rule, &proof);
    if (!proven)
        return false;
    if (agree(subject->arch, rule, &proof)) {
        rule->saved &= proof.saved | proof.lost; /* a slot that has been popped may be gone */
        return false;
    }
    *rule = proof;
    return true;
}
