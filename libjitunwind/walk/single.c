#include "walk/single.h"

#include "walk/cache.h"
#include "walk/libraries.h"
#include "walk/trace.h"

#include <string.h>

/* Returns 0 if there is none, or its library has not been verified. */
static ALWAYS_INLINE uint64_t usable(const struct quick_step *frame, uint64_t pc, uint64_t rule)
{
    if (UNLIKELY(rule & COMPACT_UNLOADABLE) && !range_holds(frame->verified, pc - 1))
        return 0;
    return rule & PAYLOAD_PRESENT ? rule & PAYLOAD_MASK & ~(uint64_t)COMPACT_UNLOADABLE : 0;
}

static ALWAYS_INLINE uint64_t rule_at_return(const struct quick_step *frame, uint64_t pc)
{
    return usable(frame, pc, slots_get(&cache_compact[false], pc));
}

static uint64_t verify_and_find_rule(struct quick_step *frame, uint64_t pc)
{
    if (slots_get(&cache_compact[false], pc) & COMPACT_UNLOADABLE &&
        !range_holds(frame->verified, pc - 1))
        frame->verified = libraries_verify(pc - 1);
    return rule_at_return(frame, pc);
}

/* Only a plain return address has a compact rule. */
static ALWAYS_INLINE int arrive(struct quick_step *frame, uint64_t pc, uint64_t sp, uint64_t fp,
                                uint64_t rule)
{
    if (!rule)
        return NEEDS_SINGLE_STEP;
    frame->pc = pc;
    frame->sp = sp;
    frame->fp = fp;
    frame->rule = rule;
    return STEPPED_QUICKLY;
}

static __attribute__((noinline)) int arrive_in_library(struct quick_step *frame, uint64_t pc,
                                                       uint64_t sp, uint64_t fp)
{
    return arrive(frame, pc, sp, fp, verify_and_find_rule(frame, pc));
}

/* Its calls are all tail calls, so it needs no frame. */
static ALWAYS_INLINE int follow_rule(struct quick_step *frame, struct stack_bounds bounds)
{
    struct trace trace = {frame->pc, frame->sp, frame->fp, NULL, NULL};
    if (UNLIKELY(!stack_holds_word(bounds, trace.sp)))
        return NEEDS_SINGLE_STEP;
    if (!pop_record(&trace, frame->rule, last_record_in(bounds)) &&
        !pop_stack(&trace, frame->rule, last_record_in(bounds)))
        return frame->rule == COMPACT_END ? HAS_NO_CALLER : NEEDS_SINGLE_STEP;
    uint64_t rule = rule_at_return(frame, trace.pc);
    return UNLIKELY(!rule) ? arrive_in_library(frame, trace.pc, trace.sp, trace.fp)
                           : arrive(frame, trace.pc, trace.sp, trace.fp, rule);
}

/* As cursor_locate_loosely. On ARM64, unw_getcontext's pc follows no call. */
static uint64_t rule_at_no_return(struct quick_step *frame)
{
    struct site site;
    if (!cache_find((struct position){frame->pc, false}, &site) || site.flags & SITE_FOLLOWS_CALL)
        return 0;
    if (site.identity.address)
        frame->verified = libraries_verify(frame->pc - 1);
    return usable(frame, frame->pc, slots_get(&cache_compact[true], frame->pc));
}

static __attribute__((noinline)) int first_quick_step(struct quick_step *frame)
{
    frame->rule = verify_and_find_rule(frame, frame->pc);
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

/* libunwind reads saved registers without a check. Most of them share a page. */
static bool is_readable(const struct cursor *cursor, uint64_t address, uint64_t *good_page)
{
    uint64_t word;
    if (stack_holds_word(cursor->bounds, address) ||
        address - *good_page <= MEMORY_PAGE - WORD_SIZE)
        return address != 0;
    if (!memory_read_checked(address, &word, sizeof word))
        return false;
    *good_page = address & -(uint64_t)MEMORY_PAGE;
    return true;
}

static void forget_unreadable(struct cursor *cursor, const struct single_step *before)
{
    uint64_t good_page = (uintptr_t)cursor & -(uint64_t)MEMORY_PAGE;
    for (uint32_t rest = cursor->known & cursor->in_memory; rest; rest &= rest - 1) {
        unsigned number = lowest_bit(rest);
        bool is_new = !(before->known & before->in_memory & BIT(number)) ||
                      before->value[number] != cursor->value[number];
        if (is_new && !is_readable(cursor, cursor->value[number], &good_page))
            cursor->known &= ~BIT(number);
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
        /* libunwind reads the whole of a register, though only half is saved. */
        if ((!context && rule->lost & BIT(i)) || !is_readable(cursor, vectors[i], &good_page) ||
            !is_readable(cursor, vectors[i] + WORD_SIZE, &good_page))
            vectors[i] = 0;
    }
}

int walk_step_with_vectors(struct single_step *frame, uint64_t *vectors)
{
    struct cursor cursor;
    cursor_prepare(&cursor, frame->sp);
    cursor.pc = frame->pc;
    cursor.flags = frame->is_return ? 0 : JITUNWIND_FRAME_EXACT_PC;
    cursor.known = frame->known | BIT(HOST_SP);
    cursor.in_memory = frame->in_memory & ~BIT(HOST_SP);
    memcpy(cursor.value, frame->value, HOST_REGISTER_COUNT * sizeof *cursor.value);
    cursor.value[HOST_SP] = frame->sp;

    int result = cursor_locate_loosely(&cursor);
    bool is_signal_frame = cursor.site.rule_flags & JITUNWIND_RULE_SIGNAL;
    const struct site_vectors vector_rule = cursor.site.vectors;
    if (result == STEPPED)
        result = cursor_step(&cursor);
    if (result != STEPPED)
        return result;
    frame->context = is_signal_frame ? frame->sp + HOST_SIGNAL_CONTEXT_OFFSET : 0;
    forget_unreadable(&cursor, frame);
    if (HOST_HAS_VECTORS && vectors)
        move_vectors(&cursor, &vector_rule, frame->context, vectors);
    frame->pc = cursor.pc;
    frame->sp = cursor.value[HOST_SP];
    frame->return_slot = cursor.return_slot;
    frame->is_return = !cursor_is_exact(&cursor);
    frame->known = cursor.known;
    frame->in_memory = cursor.in_memory;
    memcpy(frame->value, cursor.value, HOST_REGISTER_COUNT * sizeof *cursor.value);
    return STEPPED;
}

int walk_single_step(struct single_step *frame)
{
    return walk_step_with_vectors(frame, NULL);
}
