/* The fast walk. It tracks PC, SP and FP through compact rules, and hands a frame that has none to
 * a cursor. If that is not enough either, a cursor walks the whole stack again. */
#include "walk/cache.h"
#include "walk/libraries.h"
#include "walk/trace.h"
#include "walk/walk.h"

static ALWAYS_INLINE void store(struct trace *trace, uint64_t pc)
{
    *trace->next++ = (void *)(uintptr_t)pc;
}

static ALWAYS_INLINE uint64_t return_rule(uint64_t pc, struct range verified)
{
    uint64_t rule = slots_get(&cache_compact[false], pc);
    return verified.size && range_holds(verified, pc - 1) ? rule & ~(uint64_t)COMPACT_UNLOADABLE
                                                          : rule;
}

/* Returns true if the walk is over. There must be room for one more address. Frames of one kind
 * come in runs, so each kind has a loop of its own. */
static ALWAYS_INLINE bool follow_returns(struct trace *trace, struct stack_bounds bounds,
                                         struct range verified)
{
    uint64_t last_record = last_record_in(bounds);
    if (UNLIKELY(!stack_holds_word(bounds, trace->sp)))
        return false;
    uint64_t pc = trace->pc;
    uint64_t rule = return_rule(pc, verified);
    void **before;
    do {
        before = trace->next;
        for (; pop_record(trace, rule, last_record); rule = return_rule(pc, verified)) {
            store(trace, pc);
            pc = trace->pc;
            if (UNLIKELY(trace->next == trace->end))
                return true;
        }
        for (; pop_stack(trace, rule, last_record); rule = return_rule(pc, verified)) {
            store(trace, pc);
            pc = trace->pc;
            if (UNLIKELY(trace->next == trace->end))
                return true;
        }
        if ((rule & PAYLOAD_MASK) == COMPACT_END) {
            store(trace, pc);
            return true;
        }
    } while (trace->next != before);
    return false;
}

/* As follow_returns, but it also goes through libraries that can be unloaded. */
static bool follow_libraries(struct trace *trace, struct stack_bounds bounds)
{
    struct trace local = *trace;
    bool is_over = false;
    void **before;
    do {
        struct range verified = {0};
        before = local.next;
        if (slots_get(&cache_compact[false], local.pc) & COMPACT_UNLOADABLE)
            verified = libraries_verify(local.pc - 1);
        is_over = follow_returns(&local, bounds, verified);
    } while (!is_over && local.next != before);
    *trace = local;
    return is_over;
}

static ALWAYS_INLINE bool leave_interrupted(struct trace *trace, const void *context,
                                            struct stack_bounds bounds)
{
    uint64_t rule = slots_get(&cache_compact[true], trace->pc);
    if (HOST_HAS_LR && (rule & (COMPACT_END | COMPACT_KIND)) == COMPACT_OTHER) {
        trace->pc = host_strip(context_word(context, host_context_offset(HOST_LR)));
        trace->sp += compact_above(rule);
        return true;
    }
    uint64_t last_record = last_record_in(bounds);
    return stack_holds_word(bounds, trace->sp) &&
           (pop_record(trace, rule, last_record) || pop_stack(trace, rule, last_record));
}

/* Goes on from a frame that is located and already stored, to the end of the walk. */
static int follow_cursor(struct cursor *cursor, struct trace *trace, bool may_hurry)
{
    while (trace->next != trace->end) {
        int result = cursor_step(cursor);
        if (result != STEPPED)
            return result;
        struct trace hurried = {cursor->pc, cursor->value[HOST_SP], 0, trace->next, trace->end};
        if (may_hurry && !cursor_is_exact(cursor) && cursor_get(cursor, HOST_FP, &hurried.fp)) {
            bool is_over = follow_libraries(&hurried, cursor->bounds);
            if (hurried.next != trace->next) {
                *trace = hurried;
                return is_over ? JITUNWIND_END_COMPLETE : STEPPED;
            }
        }
        store(trace, cursor->pc);
    }
    return JITUNWIND_END_TRUNCATED;
}

/* Returns false if the result depends on more than compact rules keep track of. */
static bool take_over(struct cursor *cursor, struct trace *trace)
{
    int result = STEPPED;
    while (result == STEPPED) {
        cursor->pc = trace->pc;
        cursor->flags = 0;
        cursor->known = BIT(HOST_SP) | BIT(HOST_FP);
        cursor->in_memory = 0;
        cursor->value[HOST_SP] = trace->sp;
        cursor->value[HOST_FP] = trace->fp;
        if (cursor_locate(cursor) != STEPPED || !site_is_plain_return(&cursor->site))
            return false;
        store(trace, trace->pc);
        result = follow_cursor(cursor, trace, true);
    }
    return result != JITUNWIND_END_UNKNOWN_REGISTER;
}

static int from_start(struct cursor *cursor, const struct start *start, int skip,
                      struct trace *trace, bool may_hurry)
{
    cursor_load(cursor, start);
    if (!skip)
        store(trace, cursor->pc);
    int result = cursor_locate_loosely(cursor);
    return result == STEPPED ? follow_cursor(cursor, trace, may_hurry) : result;
}

/* Out of line, so that a warm walk has no cursor on its stack. */
static __attribute__((noinline)) int finish(const struct start *start, int skip, void **pcs,
                                            struct trace *trace)
{
    struct cursor cursor;
    int result = STEPPED;
    if (trace->next == pcs)
        result = from_start(&cursor, start, skip, trace, true);
    else
        cursor_prepare(&cursor, trace->sp);
    if (result == STEPPED && !take_over(&cursor, trace)) {
        trace->next = pcs;
        from_start(&cursor, start, skip, trace, false);
    }
    return (int)(trace->next - pcs);
}

int walk_backtrace(const struct start *start, int skip, void **pcs, int max)
{
    if (max <= 0 || !pcs)
        return 0;
    const void *context = start->context;
    struct trace trace = {host_strip(start->pc), start->sp, start->fp, pcs, pcs + max};
    if (context) {
        trace.pc = context_word(context, HOST_CONTEXT_PC);
        trace.sp = context_word(context, host_context_offset(HOST_SP));
        trace.fp = context_word(context, host_context_offset(HOST_FP));
    }
    struct stack_bounds bounds = stack_bounds(trace.sp);
    bool is_at_return = !context || start->is_return;
    if (!is_at_return && max > 1 && !skip) {
        uint64_t pc = trace.pc;
        is_at_return = leave_interrupted(&trace, context, bounds);
        if (is_at_return)
            store(&trace, pc);
    }
    is_at_return &= !skip;
    if (is_at_return && follow_returns(&trace, bounds, (struct range){0}))
        return (int)(trace.next - pcs);
    struct trace rest = trace;
    if (is_at_return && follow_libraries(&rest, bounds))
        return (int)(rest.next - pcs);
    return finish(start, skip, pcs, &rest);
}
