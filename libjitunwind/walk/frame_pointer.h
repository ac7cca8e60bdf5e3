/* Follows the frame pointer where no rule is proved. A frame record is the saved FP with the return
 * address above it. If FP points to this frame's record, the record gives the caller. But code that
 * keeps no frame pointer leaves an outer frame's value in FP, and following that would skip
 * callers. So FP is followed only if no return address lies on the stack below the record. */
#pragma once

#include "walk/step.h"

enum { FARTHEST_RECORD = 1 << 20 }; /* in bytes above SP */

struct frame_record {
    uint64_t address;
    uint64_t saved_fp; /* it is read only on ARM64 */
    uint64_t return_address;
};

/* Reads the record at FP, if FP is known and could point into the cursor's frame. */
bool frame_pointer_read(struct cursor *cursor, struct frame_record *record);

/* Returns whether a rule saves FP directly below the return address. */
static inline bool site_has_record(const struct site *site)
{
    return site->source && site->saved & BIT(HOST_FP) &&
           (site->rule_flags & ~(JITUNWIND_RULE_GUESSED | JITUNWIND_RULE_TAIL_JUMP)) ==
               JITUNWIND_RULE_RETURN_SAVED &&
           site->fp_slot == site->return_offset - WORD_SIZE;
}

static inline bool site_lacks_proof(const struct site *site)
{
    return !site->source || (site->rule_flags & JITUNWIND_RULE_GUESSED && !site->compact &&
                             site->flags & SITE_GENERATED);
}

/* Completes the site that the cursor has just found, with what FP shows about this frame. If the
 * site lacks proof and FP passes the check, the frame record becomes its rule. Returns STEPPED. */
int frame_pointer_examine(struct cursor *cursor);

/* Handles a return address that follows no call, but leads from generated code to more of it. An
 * interpreter stores such an address and then jumps to the callee, and a runtime stores one at the
 * root of a new stack. Returns false if the chain of records neither goes on nor ends there. */
bool frame_pointer_accept_return(struct cursor *cursor, const struct callee *callee);
