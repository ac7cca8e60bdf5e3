#include "walk/single.h"

#include "walk/cache.h"
#include "walk/libraries.h"
#include "walk/stats.h"

enum { SPENT_LIMIT = 1 << 13 };    /* the range of the bit-field spent_on_code */
enum { LIKELY_FRAMES_AHEAD = 64 }; /* a caller of unw_step does not say how far it will go */

/* Returns the frame's compact rule, or 0 if it has none or its library is no longer loaded. */
static uint64_t find_rule(struct quick_step *frame, bool exact)
{
    uint64_t rule = slots_find(cache_compact(exact), frame->pc).word;
    if (!(rule & COMPACT_UNLOADABLE) || range_holds(frame->verified, frame->pc - 1))
        return rule;
    struct walk_state state;
    walk_state_start(&state, 0);
    if (!libraries_verify(&state, frame->pc - 1))
        return 0;
    frame->verified = state.library;
    return slots_find(cache_compact(exact), frame->pc).word;
}

/* Completes a step if the caller has a compact rule. That also validates the return address, since
 * only one that follows a call gets such a rule. */
static ALWAYS_INLINE int arrive(struct quick_step *frame, struct fast_regs caller, uint64_t rule)
{
    if (!rule)
        return NEEDS_SINGLE_STEP;
    frame->pc = caller.pc;
    frame->sp = caller.sp;
    frame->fp = caller.fp;
    frame->rule = rule;
    return STEPPED_QUICKLY;
}

static NOINLINE int arrive_after_search(struct quick_step *frame, uint64_t pc, uint64_t sp,
                                        uint64_t fp)
{
    struct quick_step caller = {.pc = pc, .verified = frame->verified};
    uint64_t rule = find_rule(&caller, false);
    frame->verified = caller.verified;
    return arrive(frame, (struct fast_regs){pc, sp, fp}, rule);
}

/* This makes only tail calls, so the compiler gives it no frame. */
static ALWAYS_INLINE int follow_rule(struct quick_step *frame, struct stack_bounds bounds)
{
    struct fast_regs regs = {frame->pc, frame->sp, frame->fp};
    if (UNLIKELY(!stack_holds_word(bounds, regs.sp)))
        return NEEDS_SINGLE_STEP;
    if (!pop_frame(&regs, frame->rule, stack_limit_of(bounds)))
        return compact_is_end(frame->rule) ? HAS_NO_CALLER : NEEDS_SINGLE_STEP;
    struct slots slots = cache_compact(false);
    uint64_t rule = slots_peek(slots, slots_home(slots, regs.pc));
    if (UNLIKELY(!slots_is_used_entry(slots, rule, regs.pc)) ||
        (UNLIKELY(rule & COMPACT_UNLOADABLE) && !range_holds(frame->verified, regs.pc - 1)))
        return arrive_after_search(frame, regs.pc, regs.sp, regs.fp);
    return arrive(frame, regs, rule);
}

/* Like cursor_locate_first, this treats a pc that follows no call as an interrupted one. On ARM64,
 * the pc from unw_getcontext is of that kind. */
static uint64_t rule_at_no_return(struct quick_step *frame)
{
    struct site site;
    bool is_no_return =
        cache_find((struct position){frame->pc, false}, &site) && !(site.flags & SITE_FOLLOWS_CALL);
    return is_no_return ? find_rule(frame, true) : 0;
}

static NOINLINE int first_quick_step(struct quick_step *frame)
{
    frame->rule = find_rule(frame, false);
    if (!frame->rule)
        frame->rule = rule_at_no_return(frame);
    return follow_rule(frame, stack_bounds(frame->sp));
}

int walk_quick_step(struct quick_step *frame)
{
    uint64_t word = libc_thread_word();
    return UNLIKELY(!frame->rule || !word) ? first_quick_step(frame)
                                           : follow_rule(frame, stack_bounds_in(word));
}

/* libunwind reads saved registers without a check, so their addresses are tested here. Most of them
 * lie in one page, which good_page remembers. */
static bool is_readable(const struct cursor *cursor, uint64_t address, uint64_t *good_page)
{
    uint64_t word;
    if (stack_holds_word(cursor->bounds, address) || stack_copy_holds(&cursor->copy, address) ||
        address - *good_page <= MEMORY_PAGE - WORD_SIZE)
        return address != 0;
    if (!memory_read_checked(address, &word, sizeof word))
        return false;
    *good_page = address & -(uint64_t)MEMORY_PAGE;
    return true;
}

static void forget_unreadable(struct cursor *cursor)
{
    uint64_t good_page = (uintptr_t)cursor & -(uint64_t)MEMORY_PAGE;
    for (uint32_t rest = cursor->known & cursor->located; rest; rest &= rest - 1) {
        if (!is_readable(cursor, cursor->value[lowest_bit(rest)], &good_page))
            cursor->known &= ~BIT(lowest_bit(rest));
    }
}

static void move_vectors(const struct cursor *cursor, const struct site_vectors *rule,
                         uint64_t context, uint64_t vectors[SITE_VECTORS])
{
    uint64_t good_page = (uintptr_t)cursor & -(uint64_t)MEMORY_PAGE;
    for (unsigned i = 0; i < SITE_VECTORS; i++) {
        if (context)
            vectors[i] = context + host_context_vector_offset(i);
        else if (rule->saved & BIT(i))
            vectors[i] = cursor->value[HOST_SP] + (uint64_t)rule->offsets[i];
        else if (!(rule->lost & BIT(i)))
            continue;
        /* libunwind reads all 16 bytes of a vector register, although only 8 are saved. */
        if ((!context && rule->lost & BIT(i)) || !is_readable(cursor, vectors[i], &good_page) ||
            !is_readable(cursor, vectors[i] + WORD_SIZE, &good_page))
            vectors[i] = 0;
    }
}

int walk_single_step(struct single_step *frame, uint64_t *vectors)
{
    struct walk_state state;
    struct cursor cursor;
    struct callee callee;
    walk_state_start(&state, frame->spent_on_code);
    cursor_prepare(&cursor, frame->value, stack_bounds(frame->sp), &state);
    if (frame->short_ticket)
        cursor.copy = stack_copy_resume(frame->short_ticket);
    cursor.frames_ahead = LIKELY_FRAMES_AHEAD;
    cursor.pc = frame->pc;
    cursor.flags = frame->is_return ? 0 : JITUNWIND_FRAME_EXACT_PC;
    cursor.known = frame->known | BIT(HOST_SP);
    cursor.in_memory = frame->in_memory & ~BIT(HOST_SP);
    cursor.value[HOST_SP] = frame->sp;

    int result = cursor_locate_first(&cursor, NEED_FULL, frame->has_stepped);
    bool is_signal_frame = cursor.site.source == JITUNWIND_SOURCE_SIGNAL_FRAME;
    const struct site_vectors vector_rule = cursor.site.vectors;
    if (result == STEPPED)
        result = cursor_leave(&cursor, &callee);
    if (result == STEPPED)
        result = cursor_arrive(&cursor, &callee, NEED_FULL);
    frame->spent_on_code =
        (state.spent_on_code < WALK_BUDGET ? state.spent_on_code : WALK_BUDGET) % SPENT_LIMIT;
    frame->has_stepped = true;
    frame->short_ticket = cursor.copy.ticket % SHORT_TICKETS;
    if (result == JITUNWIND_END_OVER_BUDGET)
        stats_count(STAT_OVER_BUDGET_WALKS);
    if (result != STEPPED)
        return result;
    frame->context = is_signal_frame ? frame->sp + HOST_SIGNAL_CONTEXT_OFFSET : 0;
    forget_unreadable(&cursor);
    if (HOST_HAS_VECTORS && vectors)
        move_vectors(&cursor, &vector_rule, frame->context, vectors);
    frame->pc = cursor.pc;
    frame->sp = cursor.value[HOST_SP];
    frame->return_slot = cursor.return_slot;
    frame->is_return = !cursor_is_exact(&cursor);
    frame->known = cursor.known;
    frame->in_memory = cursor.in_memory;
    return STEPPED;
}
