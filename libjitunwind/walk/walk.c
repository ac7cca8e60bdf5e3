/* The driver of every walk. It takes the fast path wherever it can, and the cursor's general step
 * elsewhere.
 *
 * The fast path keeps only PC, SP and FP. A rare frame needs another register, or has a return
 * address that needs further checks. The cursor then replays the walk from the start, without
 * reporting the earlier frames again. So the result never depends on what was cached. */
#include "walk/walk.h"

#include "os/struct_size.h"
#include "walk/cache.h"
#include "walk/fast.h"
#include "walk/miss.h"
#include "walk/stats.h"
#include "walk/unregistered.h"

#include <errno.h>

enum {
    DEFAULT_MAX_FRAMES = 1 << 16,
    MAX_REPLAYS = 2, /* after this many, the fast path is no longer used */
    LARGEST_FIBER_STACK = 1 << 20,
    NEEDS_REPLAY = NEEDS_LIBRARY - 1,
};

struct walk {
    struct fast_walk fast;
    struct walk_state state;
    const struct start *start;
    const struct jitunwind_walk_options *options; /* NULL for a backtrace */
    struct stack_bounds bounds;
    bool has_used_fast_path; /* it has taken a step since the cursor was last at the start */
    uint8_t replays;
};

static bool guess_frame_pointer(struct cursor *cursor)
{
    const struct site *site = &cursor->site;
    if (site->cfa_register != HOST_FP || cursor->known & BIT(HOST_FP) ||
        site->rule_flags & JITUNWIND_RULE_INDIRECT)
        return false;
    int32_t size = miss_frame_size(cursor);
    if (size < site->cfa_offset)
        return false;
    cursor->value[HOST_FP] = cursor->value[HOST_SP] + (uint64_t)(size - site->cfa_offset);
    cursor->known |= BIT(HOST_FP);
    cursor->in_memory &= ~BIT(HOST_FP);
    return true;
}

static int leave(const struct walk *walk, struct cursor *cursor, struct callee *callee)
{
    int result = cursor_leave(cursor, callee);
    if (result != JITUNWIND_END_UNKNOWN_REGISTER)
        return result;
    if (walk->has_used_fast_path)
        return NEEDS_REPLAY;
    bool may_guess = cursor->has_lost_frame_pointer ||
                     (walk->options && walk->options->flags & JITUNWIND_WALK_GUESS_FP);
    if (!may_guess || !guess_frame_pointer(cursor))
        return result;
    result = cursor_leave(cursor, callee);
    cursor->flags |= JITUNWIND_FRAME_GUESSED;
    return result;
}

/* Returns what a miss should cache: what the fast path would look for, or the full site if the fast
 * path cannot read this stack. */
static enum site_need need_at(const struct walk *walk, const struct cursor *cursor)
{
    if (!cursor_is_on_own_stack(cursor))
        return NEED_FULL;
    return walk->fast.sink.on_frame ? NEED_DESCRIBED : NEED_COMPACT;
}

/* Puts the cursor at the frame where the fast path stopped. */
static int leave_fast_path(struct walk *walk, struct cursor *cursor)
{
    cursor->pc = walk->fast.regs.pc;
    cursor->flags = walk->fast.flags;
    cursor->known = BIT(HOST_SP) | BIT(HOST_FP);
    cursor->in_memory = 0;
    cursor->value[HOST_SP] = walk->fast.regs.sp;
    cursor->value[HOST_FP] = walk->fast.regs.fp;
    cursor->frames_ahead = walk->fast.sink.capacity - walk->fast.sink.depth - 1;
    walk->has_used_fast_path = true;
    int result = cursor_locate(cursor, need_at(walk, cursor));
    return result == STEPPED && !site_is_plain_return(&cursor->site) ? NEEDS_REPLAY : result;
}

/* Steps from the frame at *index. If it can, it then runs the fast path, and stops at the next
 * frame that the cursor has to handle. */
static int advance(struct walk *walk, struct cursor *cursor, uint32_t *index)
{
    struct fast_walk *fast = &walk->fast;
    struct callee callee;
    int result = leave(walk, cursor, &callee);
    if (result != STEPPED)
        return result;
    cursor->frames_ahead = fast->sink.capacity - ++*index - 1;
    bool may_use_fast_path =
        *index == fast->sink.depth && walk->replays < MAX_REPLAYS &&
        !(callee.rule_flags & (JITUNWIND_RULE_SIGNAL | JITUNWIND_RULE_BUILDS_FRAME)) &&
        /* SP may need correcting; see frame_pointer.c. */
        !(HOST_HAS_LR && callee.source == JITUNWIND_SOURCE_FRAME_POINTER) &&
        cursor_is_on_own_stack(cursor) && cursor->known & BIT(HOST_FP);
    if (may_use_fast_path && !(callee.site_flags & SITE_GENERATED) &&
        !slots_search(cache_compact(false), cursor->pc).word)
        return cursor_arrive(cursor, &callee, need_at(walk, cursor));
    if (!may_use_fast_path || !cursor_get(cursor, HOST_FP, &fast->regs.fp))
        return cursor_arrive(cursor, &callee, NEED_FULL);
    fast->regs.pc = cursor->pc;
    fast->regs.sp = cursor->value[HOST_SP];
    fast->flags = cursor->flags;
    result = fast_from_return(fast, cursor->bounds, &walk->state);
    if (result == STEPPED)
        result = unregistered_continue(fast, cursor->bounds, &walk->state);
    if (result != STEPPED)
        return result;
    if (fast->sink.depth == *index)
        return cursor_arrive(cursor, &callee, need_at(walk, cursor));
    *index = fast->sink.depth;
    return leave_fast_path(walk, cursor);
}

static NOINLINE bool call_back(struct sink *sink, const struct cursor *cursor)
{
    const struct jitunwind_frame frame = {.struct_size = sizeof frame,
                                          .pc = cursor->pc,
                                          .sp = cursor->value[HOST_SP],
                                          .function = cursor->site.function,
                                          .cookie = cursor->site.cookie,
                                          .source = cursor->site.source,
                                          .flags = cursor->flags};
    return sink_call(sink, &frame);
}

static bool report(struct sink *sink, const struct cursor *cursor)
{
    if (sink->on_frame)
        return call_back(sink, cursor);
    sink_store(sink, cursor->pc, cursor->flags);
    return true;
}

/* Continues the walk from a frame whose site the cursor has found. */
static ALWAYS_INLINE int follow(struct walk *walk, struct cursor *cursor, uint32_t index)
{
    struct sink *sink = &walk->fast.sink;
    int result = STEPPED;
    while (result == STEPPED) {
        if (index == sink->depth && !report(sink, cursor))
            return JITUNWIND_END_TRUNCATED;
        if (cursor->site.rule_flags & JITUNWIND_RULE_OUTERMOST)
            return JITUNWIND_END_COMPLETE;
        if (index + 1 == sink->capacity)
            return JITUNWIND_END_TRUNCATED;
        result = advance(walk, cursor, &index);
    }
    return result;
}

/* Puts the cursor at the first frame. */
static int from_start(struct walk *walk, struct cursor *cursor)
{
    const struct jitunwind_walk_options *options = walk->options;
    bool has_registers = options && options->registers;
    if (has_registers)
        cursor_load_registers(cursor, options->registers, walk->start->is_return);
    else
        cursor_load(cursor, walk->start);
    cursor_prepare(cursor, cursor->value, walk->bounds, &walk->state);
    cursor->read = options ? options->read : NULL;
    cursor->argument = options ? options->argument : NULL;
    cursor->frames_ahead = walk->fast.sink.capacity - 1;
    walk->has_used_fast_path = false;
    enum site_need need = has_registers || walk->replays > 0 ? NEED_FULL : need_at(walk, cursor);
    /* A backtrace may be libunwind's, whose first address need not follow a call. */
    int result = options ? cursor_locate(cursor, need) : cursor_locate_first(cursor, need, false);
    /* The first address is certain, so it is reported even if its site could not be found. */
    if (result != STEPPED && walk->fast.sink.depth == 0)
        report(&walk->fast.sink, cursor);
    return result;
}

/* Completes a walk that the fast path could not. It is not inlined, so that a warm walk has no
 * cursor on its stack. */
static NOINLINE int finish(struct walk *walk)
{
    uint64_t registers[HOST_REGISTER_COUNT];
    struct cursor cursor;
    uint32_t index = walk->fast.sink.depth;
    walk->replays = 0;
    cursor_prepare(&cursor, registers, walk->bounds, &walk->state);
    int result = index > 0 ? leave_fast_path(walk, &cursor) : from_start(walk, &cursor);
    for (;; index = 0) {
        if (result == STEPPED)
            result = follow(walk, &cursor, index);
        if (result != NEEDS_REPLAY)
            break;
        walk->replays++;
        result = from_start(walk, &cursor);
    }
    /* A read that the budget refused looks like a bad address, so the reason is corrected here. */
    if (result != JITUNWIND_END_COMPLETE && result != JITUNWIND_END_TRUNCATED &&
        (budget_is_spent(&walk->state.budget) || walk->state.spent_on_code >= WALK_BUDGET))
        result = JITUNWIND_END_OVER_BUDGET;
    if (result == JITUNWIND_END_OVER_BUDGET)
        stats_count(STAT_OVER_BUDGET_WALKS);
    return result;
}

/* Takes the fast path on a fiber's stack, for a walk that starts at its caller. The page that holds
 * SP is in use. So is each page above it that a cached rule leads to, which is probed in case the
 * stack is corrupt. */
static NOINLINE int continue_on_fiber(struct walk *walk)
{
    struct fast_walk *fast = &walk->fast;
    struct stack_bounds pages = {fast->regs.sp, (fast->regs.sp | (MEMORY_PAGE - 1)) + 1};
    int result = fast_from_return(fast, pages, &walk->state);
    while (result == STEPPED && pages.high - pages.low < LARGEST_FIBER_STACK &&
           slots_search(cache_compact(false), fast->regs.pc).word &&
           pages.high - fast->regs.sp < (uint64_t)2 * MEMORY_PAGE &&
           memory_page_is_readable(pages.high)) {
        pages.high += MEMORY_PAGE;
        result = fast_from_return(fast, pages, &walk->state);
    }
    return result;
}

/* Runs a walk whose sink, start and options are set. */
static ALWAYS_INLINE int run(struct walk *walk)
{
    const struct start *start = walk->start;
    const void *context = start->context;
    struct fast_walk *fast = &walk->fast;
    walk_state_start(&walk->state, 0);
    fast->regs = (struct fast_regs){start->pc, start->sp, start->fp};
    if (context)
        fast->regs = (struct fast_regs){context_word(context, HOST_CONTEXT_PC),
                                        context_word(context, host_context_offset(HOST_SP)),
                                        context_word(context, host_context_offset(HOST_FP))};
    if (walk->options && UNLIKELY(walk->options->registers || walk->options->read)) {
        const struct jitunwind_registers *registers = walk->options->registers;
        walk->bounds = walk->options->read ? NO_STACK : stack_bounds(registers->value[HOST_SP]);
        return finish(walk);
    }
    walk->bounds = stack_bounds(fast->regs.sp);
    int result;
    if (context && !start->is_return) {
        fast->flags = JITUNWIND_FRAME_EXACT_PC;
        result = fast_from_interrupt(fast, context_word(context, host_context_offset(HOST_LR)),
                                     walk->bounds, &walk->state);
    } else {
        fast->flags = 0;
        fast->regs.pc = process_strip(fast->regs.pc);
        result = fast_from_return(fast, walk->bounds, &walk->state);
        if (UNLIKELY(result == STEPPED) && !context && !stack_holds_word(walk->bounds, start->sp))
            result = continue_on_fiber(walk);
    }
    if (UNLIKELY(result == STEPPED) && !(fast->flags & JITUNWIND_FRAME_EXACT_PC))
        result = unregistered_continue(fast, walk->bounds, &walk->state);
    return UNLIKELY(result == STEPPED) ? finish(walk) : result;
}

int walk_backtrace(const struct start *start, void **pcs, int max)
{
    struct walk walk;
    if (max <= 0 || !pcs)
        return 0;
    walk.fast.sink = (struct sink){.pcs = (uint64_t *)pcs, .capacity = (uint32_t)max};
    walk.start = start;
    walk.options = NULL;
    run(&walk);
    return (int)walk.fast.sink.depth;
}

_Static_assert(sizeof(struct jitunwind_walk_options) == MIN_WALK_OPTIONS_SIZE,
               "every caller's options have all the fields, so they need no copy");

/* Validates the options, and sets the start from them. */
static ALWAYS_INLINE int
take_options(struct walk *walk, const struct jitunwind_walk_options *options, struct start *start)
{
    if (UNLIKELY(!options || options->struct_size != sizeof *options)) {
        int error =
            options ? struct_check(options, sizeof *options, MIN_WALK_OPTIONS_SIZE) : -EINVAL;
        if (error)
            return error;
    }
    if (UNLIKELY(options->flags &
                 ~(uint32_t)(JITUNWIND_WALK_FROM_RETURN | JITUNWIND_WALK_GUESS_FP)) ||
        (UNLIKELY(options->registers) &&
         (options->ucontext || !(options->registers->known & BIT(HOST_SP)))))
        return -EINVAL;
    start->context = options->ucontext;
    start->is_return = options->flags & JITUNWIND_WALK_FROM_RETURN;
    walk->options = options;
    walk->start = start;
    return 0;
}

int walk_capture(const struct jitunwind_walk_options *options, struct jitunwind_stack *stack,
                 struct start *caller)
{
    static const struct jitunwind_walk_options defaults = {.struct_size = sizeof defaults};
    struct walk walk;
    int error = take_options(&walk, options ? options : &defaults, caller);
    if (UNLIKELY(!stack))
        return -EINVAL;
    if (!error && UNLIKELY(stack->struct_size != sizeof *stack))
        error = struct_check(stack, sizeof *stack, MIN_STACK_SIZE);
    if (UNLIKELY(error))
        return error;
    if (UNLIKELY(!stack->pcs || stack->capacity == 0 || walk.options->on_frame))
        return -EINVAL;
    uint32_t most = walk.options->max_frames;
    walk.fast.sink = (struct sink){.pcs = stack->pcs,
                                   .flags = stack->flags,
                                   .capacity = most - 1 < stack->capacity ? most : stack->capacity};
    int result = run(&walk);
    stack->depth = walk.fast.sink.depth;
    return result;
}

int walk_frames(const struct jitunwind_walk_options *options, struct start *caller)
{
    struct walk walk;
    int error = take_options(&walk, options, caller);
    if (UNLIKELY(error))
        return error;
    if (UNLIKELY(!walk.options->on_frame))
        return -EINVAL;
    uint32_t most = walk.options->max_frames;
    walk.fast.sink = (struct sink){.on_frame = walk.options->on_frame,
                                   .argument = walk.options->argument,
                                   .capacity = most ? most : DEFAULT_MAX_FRAMES};
    return run(&walk);
}
