/* A frame summary is the part of a rule that finds the caller: the CFA, the return address and FP.
 * Summaries are used to compare what two sources say about one frame. */
#pragma once

#include "analysis/analysis.h"
#include "formats/rule.h"

struct frame_summary {
    uint32_t cfa_register;
    int32_t cfa_offset;
    /* These two are relative to the CFA, or are NO_SLOT if the value is in a register. */
    int32_t return_slot;
    int32_t fp_slot;
};

enum { NO_SLOT = INT32_MIN };

/* Summarises a rule. A slot that is not relative to the CFA becomes NO_SLOT. */
static inline struct frame_summary summary_of(const struct arch *arch,
                                              const struct jitunwind_rule *rule)
{
    bool has_return =
        rule->flags & JITUNWIND_RULE_RETURN_SAVED && rule_return_base(rule) == NO_REGISTER;
    /* NOLINTNEXTLINE(clang-analyzer-core.UndefinedBinaryOperatorResult): FP is a real register */
    bool has_fp = rule->saved & BIT(arch->fp) && rule_slots_base(rule) == NO_REGISTER;
    return (struct frame_summary){rule->cfa_register, rule->cfa_offset,
                                  has_return ? rule->return_offset : NO_SLOT,
                                  has_fp ? rule->offsets[arch->fp] : NO_SLOT};
}

/* Returns whether a claim is consistent with what the code shows. They need not be equal: a value
 * may be both in its register and in its slot, and the CFA may be found from both SP and FP. */
static inline bool summary_fits(const struct arch *arch, struct frame_summary claim,
                                struct frame_summary shown)
{
    if ((shown.return_slot != NO_SLOT && claim.return_slot != shown.return_slot) ||
        (shown.fp_slot != NO_SLOT && claim.fp_slot != shown.fp_slot))
        return false;
    if (claim.cfa_register == shown.cfa_register)
        return claim.cfa_offset == shown.cfa_offset;
    /* FP is a valid base only while it points to the caller's saved FP. */
    return claim.cfa_register != arch->fp ||
           (shown.fp_slot != NO_SLOT && claim.cfa_offset == -shown.fp_slot);
}

/* Follows a function from a return address to its exits, tracking only SP, FP and the return
 * address. Returns true if the first exit that it finds fits the claim, or if the function has no
 * exit from there. It returns false after `most` instructions, and at one that only capstone
 * knows. */
bool summary_is_confirmed(const struct subject *subject, struct frame_summary claim, unsigned most);
