#include "walk/frame_pointer.h"

#include "analysis/analysis.h"
#include "os/scratch.h"
#include "walk/address.h"
#include "walk/shapes.h"
#include "walk/unregistered.h"

enum {
    WORDS_PER_UNIT = 8,
    LARGEST_CODE_HEAP = 1 << 29,
    USUAL_FUNCTION = 8192,    /* the most bytes of its code */
    LARGEST_CALLER = 1024,    /* the bytes of its frame */
    LONGEST_TRAMPOLINE = 128, /* the bytes of its code */
};

bool frame_pointer_read(struct cursor *cursor, struct frame_record *record)
{
    record->saved_fp = 0;
    if (!cursor_get(cursor, HOST_FP, &record->address) || record->address % WORD_SIZE != 0 ||
        record->address - cursor->value[HOST_SP] > FARTHEST_RECORD ||
        (HOST_HAS_LR && !cursor_read_word(cursor, record->address, &record->saved_fp)) ||
        !cursor_read_word(cursor, record->address + WORD_SIZE, &record->return_address))
        return false;
    record->return_address = process_strip(record->return_address);
    return true;
}

static bool is_return_address(struct cursor *cursor, uint64_t word, bool is_expected)
{
    word = process_strip(word);
    return word >= MEMORY_PAGE && word % HOST_CODE_ALIGNMENT == 0 &&
           !stack_holds_word(cursor->bounds, word) &&
           address_follows_call(cursor, word, is_expected);
}

/* A word that cannot be read counts as a return address. */
static bool holds_return_address(struct cursor *cursor, uint64_t start, uint64_t end,
                                 bool is_expected)
{
    struct budget *budget = &cursor->state->budget;
    uint64_t word;
    budget_spend(budget, (uint32_t)(end - start) / WORD_SIZE / WORDS_PER_UNIT);
    for (uint64_t at = start; at < end && !budget_is_spent(budget); at += WORD_SIZE) {
        if (!cursor_read_word(cursor, at, &word) || is_return_address(cursor, word, is_expected))
            return true;
    }
    return budget_is_spent(budget);
}

/* Returns whether the link register of an interrupted frame may hold its return address, while the
 * record has another one. After a call, the register points into the function itself. */
static bool may_return_by_link(struct cursor *cursor, uint64_t return_address, bool is_lenient)
{
    uint64_t link;
    if (!HOST_HAS_LR || !cursor_is_exact(cursor))
        return false;
    if (!cursor_get(cursor, HOST_LR, &link))
        return true;
    link = process_strip(link);
    return link != return_address && (!is_lenient || cursor->site.source ||
                                      (!address_is_near(link, cursor->pc, USUAL_FUNCTION) &&
                                       is_return_address(cursor, link, true)));
}

/* If the record belongs to an outer frame, this frame's own return address lies below it, or is in
 * the link register. A stale return address there makes the check fail too, which gives a short
 * stack and not a wrong one.
 *
 * The large frames of a JIT's methods nearly always hold stale addresses. But a record that returns
 * to generated code shows that the JIT keeps frame pointers. The check is then lenient: it looks
 * only where a stub or a prologue would have its return address, and where a guessed rule expects
 * it. */
static NOINLINE bool owns_record(struct cursor *cursor, uint64_t fp, uint64_t return_address)
{
    const struct site *site = &cursor->site;
    uint64_t sp = cursor->value[HOST_SP];
    bool is_lenient = site->flags & SITE_GENERATED &&
                      address_is_near(return_address, cursor->pc, LARGEST_CODE_HEAP) &&
                      !address_is_in_library(cursor, return_address);
    if (may_return_by_link(cursor, return_address, is_lenient))
        return false;
    uint64_t slot = sp + (uint64_t)(site->cfa_offset + site->return_offset);
    if (site->source && site->cfa_register == HOST_SP && slot < fp &&
        holds_return_address(cursor, slot, slot + WORD_SIZE, true))
        return false;
    if (!HOST_HAS_LR && cursor_is_exact(cursor) &&
        holds_return_address(cursor, sp, fp < sp + RECORD_SIZE ? fp : sp + RECORD_SIZE, true))
        return false;
    return is_lenient || !holds_return_address(cursor, sp, fp, false);
}

/* Gives the site the rule that finds its return address at an offset from FP. */
static void give_rule(struct site *site, int32_t offset)
{
    site->source = JITUNWIND_SOURCE_FRAME_POINTER;
    site->rule_flags = JITUNWIND_RULE_RETURN_SAVED | JITUNWIND_RULE_GUESSED;
    site->cfa_register = HOST_FP;
    site->cfa_offset = offset + WORD_SIZE;
    site->cfa_addend = 0;
    site->return_offset = -WORD_SIZE;
    site->saved = offset == WORD_SIZE ? BIT(HOST_FP) : 0;
    site->lost = HOST_CALLEE_SAVED & ~BIT(HOST_FP);
    site->slots[0] = site->fp_slot = -RECORD_SIZE;
    site->vectors.saved = 0;
    site->vectors.lost = HOST_HAS_VECTORS ? UINT8_MAX : 0;
    site->index_register = site->return_base = site->slots_base = NO_REGISTER;
}

/* Handles a short function that has moved SP to another stack, as Go's systemstack does, while FP
 * still points into the old one. Its return address is in the record there. On x86-64 it may
 * instead have no record, and the address then lies below its caller's. Either way, the address is
 * known by the direct call before it, which leads to this function. */
static NOINLINE void cross_to_old_stack(struct cursor *cursor)
{
    uint64_t word;
    uint64_t fp;
    if (!cursor_get(cursor, HOST_FP, &fp) || fp % WORD_SIZE != 0)
        return;
    for (int32_t offset = WORD_SIZE; offset > (HOST_HAS_LR ? 0 : -LARGEST_CALLER) &&
                                     cursor_read_word(cursor, fp + (uint64_t)offset, &word);
         offset -= WORD_SIZE) {
        word = process_strip(word);
        if (word != cursor->pc && address_is_near(word, cursor->pc, LARGEST_CODE_HEAP) &&
            cursor->pc - address_call_target(cursor, word) <= LONGEST_TRAMPOLINE)
            return give_rule(&cursor->site, offset);
    }
}

static void consider_record(struct cursor *cursor, const struct frame_record *record)
{
    struct budget *budget = &cursor->state->budget;
    /* On ARM64 the answer for an interrupted frame depends on the link register too. */
    bool is_remembered = !HOST_HAS_LR || !cursor_is_exact(cursor);
    uint64_t shape = shape_of(OWNS_RECORD, cursor->pc, record->address - cursor->value[HOST_SP],
                              record->return_address);
    uint32_t fact = is_remembered ? shapes_find(shape) : SHAPE_UNKNOWN;
    if (fact == SHAPE_UNKNOWN && budget_spend(budget, COST_STEP)) {
        fact = owns_record(cursor, record->address, record->return_address) ? SHAPE_YES : SHAPE_NO;
        if (is_remembered && !budget_is_spent(budget))
            shapes_remember(shape, fact);
    }
    if (fact == SHAPE_YES && !budget_is_spent(budget))
        give_rule(&cursor->site, WORD_SIZE);
    else if (fact == SHAPE_NO && !cursor->site.source && cursor_is_exact(cursor))
        unregistered_forget_futile(cursor->pc);
}

/* A guessed step may leave SP too low, since a frame record need not lie at the top of its frame.
 * If the cursor's rule counts from SP and describes a record, this corrects SP from FP.
 *
 * Native x86-64 code often saves rbp first and then uses it for something else. It never gets here,
 * and need not, since its callees keep their records at the top of their frames. */
static void correct_sp(struct cursor *cursor, uint64_t fp)
{
    const struct site *site = &cursor->site;
    uint64_t slot = cursor->value[HOST_SP] + (uint64_t)(site->cfa_offset + site->fp_slot);
    uint64_t saved;
    /* If FP still has the value that the function saved, the function has not set it. */
    if (site->cfa_register == HOST_SP && site_has_record(site) && fp > slot &&
        cursor_read_word(cursor, slot, &saved) && saved != fp)
        cursor->value[HOST_SP] += fp - slot;
}

static void examine(void *argument)
{
    struct cursor *cursor = argument;
    const struct site *site = &cursor->site;
    struct frame_record record;
    /* In a library, an address that follows no call is garbage from a wrong step. */
    bool is_open = site_lacks_proof(site) &&
                   !(site_has_record(site) && site->cfa_register == HOST_FP) &&
                   (cursor_is_exact(cursor) || site->flags & (SITE_FOLLOWS_CALL | SITE_GENERATED));
    if (!frame_pointer_read(cursor, &record)) {
        if (is_open && !(site->flags & SITE_GENERATED) && !cursor_is_exact(cursor) &&
            budget_spend(&cursor->state->budget, COST_STEP))
            cross_to_old_stack(cursor);
        return;
    }
    if (cursor->flags & JITUNWIND_FRAME_GUESSED && !cursor_is_exact(cursor))
        correct_sp(cursor, record.address);
    if (is_open && (site->source || site->rule_flags != RETURN_IS_OFF_STACK))
        consider_record(cursor, &record);
    unregistered_note_step(cursor, &record);
}

/* Whatever costs some budget also needs more stack than a walk may take from its caller. So the
 * first attempt has no budget, and a second runs on a scratch stack if that was not enough. */
int frame_pointer_examine(struct cursor *cursor)
{
    struct budget *budget = &cursor->state->budget;
    const struct budget whole = *budget;
    if (cursor->site.flags & SITE_ON_SECOND_STACK)
        return STEPPED;
    if (cursor->read) { /* a caller's function must run on the caller's stack */
        examine(cursor);
        return STEPPED;
    }
    budget->left = 0;
    examine(cursor);
    bool needs_more = budget_is_spent(budget);
    *budget = whole;
    if (needs_more && budget_spend(budget, COST_SCRATCH))
        scratch_run(examine, cursor);
    return STEPPED;
}

bool frame_pointer_accept_return(struct cursor *cursor, const struct callee *callee)
{
    struct site *site = &cursor->site;
    uint64_t fp;
    bool is_from_record = cursor->located & BIT(HOST_FP) && cursor->known & BIT(HOST_FP) &&
                          cursor->value[HOST_FP] + WORD_SIZE == cursor->return_slot;
    bool is_trusted = is_from_record ||
                      !(callee->rule_flags & (JITUNWIND_RULE_GUESSED | JITUNWIND_RULE_EXTENDED));
    if (!is_trusted || !(site->flags & callee->site_flags & SITE_GENERATED) ||
        !address_is_near(cursor->pc, callee->pc, LARGEST_CODE_HEAP) ||
        !cursor_get(cursor, HOST_FP, &fp))
        return false;
    /* Both ABIs end a chain of records with a saved FP of 0. A thread's own stack has another root.
     */
    if (fp == 0 && is_from_record && !cursor_is_on_own_stack(cursor)) {
        site->source = JITUNWIND_SOURCE_FRAME_POINTER;
        site->rule_flags = JITUNWIND_RULE_OUTERMOST;
    } else if (!site_has_record(site) || site->cfa_register != HOST_FP) {
        return false;
    }
    cursor->flags |= JITUNWIND_FRAME_GUESSED;
    return true;
}
