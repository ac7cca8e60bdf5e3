/* A miss needs more stack than a signal handler can spare, and switching to a scratch stack costs
 * two system calls. So while it is there, a miss looks ahead: it continues through the callers, and
 * caches the rules that the walk is about to need. A cold walk then switches once, and not for each
 * frame. */
#include "walk/miss.h"

#include "analysis/analysis.h"
#include "os/scratch.h"
#include "registry/readers.h"
#include "walk/cache.h"
#include "walk/libraries.h"
#include "walk/resolve.h"
#include "walk/stats.h"
#include "walk/unregistered.h"

enum {
    /* After this many hits in a row, the rest of the stack is assumed to be cached. */
    MAX_HITS_AHEAD = 8,
    /* Looking ahead leaves this much of the budget, so that the walk can report what was found. */
    RESERVED_BUDGET = 500,
};

struct miss {
    struct cursor *cursor;
    const struct site_request *request;
    enum site_status status;
    int result;
};

static enum statistic cause_of(enum placement placement)
{
    if (placement == PLACED_OVER_SAME)
        return STAT_DETAIL_MISSES;
    return placement == PLACED_IN_EMPTY ? STAT_NEW_MISSES : STAT_CROWDED_MISSES;
}

static uint32_t next_random(int slot)
{
    /* A linear congruential generator, in which only the high bits are random. */
    enum { MULTIPLIER = 1664525, INCREMENT = 1013904223 };
    static uint32_t states[READER_SLOTS];
    states[slot] = states[slot] * MULTIPLIER + INCREMENT;
    return states[slot] >> 16;
}

/* Derives a site, caches it, and updates the statistics. */
static int resolve_and_cache(struct resolution *work, bool has_changed, enum placement *placement)
{
    const struct site_request *request = work->request;
    struct site *site = work->site;
    uint64_t generation = cache_generation(request->position);
    int result = resolve(work);
    if (result != STEPPED)
        return result;
    site->compact = compact_from_site(site, request->position);
    *placement = PLACED_IN_EMPTY;
    if (work->is_cacheable)
        *placement =
            cache_insert(request, generation, site, (uint32_t)work->slot, next_random(work->slot));
    stats_count(!work->is_cacheable ? STAT_UNCACHED_RULES
                : has_changed       ? STAT_CHANGED_MISSES
                                    : cause_of(*placement));
    if (request->position.exact)
        stats_count(STAT_INTERRUPTED_MISSES);
    if (site->source == JITUNWIND_SOURCE_ANALYSIS)
        stats_count(STAT_ANALYSED_RULES);
    return STEPPED;
}

/* Returns the compact rule at a return address if it is cached with the detail that the walk needs,
 * and otherwise 0. */
static uint64_t cached_rule(uint64_t pc, enum site_need need, struct walk_state *state)
{
    uint64_t rule = slots_search(cache_compact(false), pc).word;
    if (rule & COMPACT_UNLOADABLE && !range_holds(state->library, pc - 1))
        rule = libraries_verify(state, pc - 1) ? slots_search(cache_compact(false), pc).word : 0;
    return need != NEED_DESCRIBED || rule & COMPACT_DESCRIBED ? rule : 0;
}

/* Caches the rules of the callers. It follows only compact rules and reports nothing, since the
 * walk itself will visit the same frames. */
static void look_ahead(struct cursor *cursor, const struct site_request *first, int slot)
{
    const struct stack_limit limit = stack_limit_of(cursor->bounds);
    struct site site;
    struct resolution work;
    struct site_request request = {.need = first->need == NEED_DESCRIBED ? NEED_DESCRIBED
                                                                         : NEED_COMPACT,
                                   .is_live = first->is_live,
                                   .is_ahead = true};
    struct fast_regs regs = {cursor->pc, cursor->value[HOST_SP], 0};
    uint64_t rule = cursor->site.compact;
    uint64_t link = 0;
    if (!cursor_is_on_own_stack(cursor) || !cursor_get(cursor, HOST_FP, &regs.fp) ||
        (compact_is_leaf(rule) && !cursor_get(cursor, HOST_LR, &link)))
        return;
    work.request = &request;
    work.state = cursor->state;
    work.site = &site;
    work.slot = slot;
    for (uint32_t left = cursor->frames_ahead, hits = 0; left > 0 && hits < MAX_HITS_AHEAD;
         left--) {
        enum placement placement;
        if (compact_is_leaf(rule))
            pop_leaf(&regs, rule, link);
        else if (!pop_frame(&regs, rule, limit))
            return;
        request.position.pc = regs.pc;
        request.is_live &= !(rule & COMPACT_GUESSED);
        rule = cached_rule(regs.pc, request.need, cursor->state);
        hits = rule ? hits + 1 : 0;
        if (rule)
            continue;
        if (!regs.pc || cache_has_only_full(regs.pc) ||
            resolve_and_cache(&work, false, &placement) != STEPPED)
            return;
        rule = site.compact;
    }
}

static void serve(void *argument)
{
    struct miss *miss = argument;
    struct cursor *cursor = miss->cursor;
    struct resolution work;
    enum placement placement;
    miss->result = STEPPED;
    if (miss->status == SITE_UNCHECKED && site_check_fingerprint(&cursor->site, cursor->state))
        return unregistered_note_check(cursor);
    work.request = miss->request;
    work.state = cursor->state;
    work.site = &cursor->site;
    work.slot = readers_enter();
    if (work.slot < 0) {
        miss->result = JITUNWIND_END_BUSY;
        return;
    }
    miss->result = resolve_and_cache(&work, miss->status != SITE_ABSENT, &placement);
    if (miss->result == STEPPED && cursor->site.fingerprint.extents[0])
        unregistered_note_check(cursor);
    /* If only the full site was missing, the callers already have their compact rules too, so there
     * is no need to look ahead. */
    struct budget *budget = &cursor->state->budget;
    if (miss->result == STEPPED && budget->left > RESERVED_BUDGET &&
        (placement != PLACED_OVER_SAME || miss->request->need != NEED_FULL)) {
        budget->left -= RESERVED_BUDGET;
        look_ahead(cursor, miss->request, work.slot);
        budget->left += RESERVED_BUDGET;
    }
    readers_leave(work.slot);
}

int miss_serve(struct cursor *cursor, const struct site_request *request, enum site_status status)
{
    struct miss miss = {cursor, request, status, JITUNWIND_END_OVER_BUDGET};
    /* The stack of musl's first thread ends with a return address of 0. */
    if (!request->position.pc && !request->position.exact) {
        memset(&cursor->site, 0, sizeof cursor->site);
        return STEPPED;
    }
    if (request->position.exact && !(status == SITE_UNCHECKED && cursor->site.source) &&
        unregistered_gives_up(cursor)) {
        memset(&cursor->site, 0, sizeof cursor->site);
        cursor->site.flags = SITE_GENERATED;
        return STEPPED;
    }
    if (status == SITE_UNCHECKED && unregistered_is_checked(cursor))
        return STEPPED;
    if (budget_spend(&cursor->state->budget, COST_SCRATCH) && !scratch_run(serve, &miss))
        miss.result = JITUNWIND_END_BUSY;
    if (miss.result != STEPPED)
        memset(&cursor->site, 0, sizeof cursor->site);
    if (miss.result == JITUNWIND_END_BUSY)
        stats_count(STAT_BUSY_WALKS);
    return miss.result;
}

struct measuring {
    struct cursor *cursor;
    int32_t size;
};

static void measure(void *argument)
{
    struct measuring *work = argument;
    struct cursor *cursor = work->cursor;
    const int32_t allowed = walk_code_budget(cursor->state);
    struct budget budget = {allowed};
    struct windows windows;
    struct reader code = reader_over_process(&windows, &budget);
    windows_clear(&windows);
    int32_t size = analysis_frame_size(&(struct subject){
        HOST_ARCH, &code, cursor->site.function, 0, {cursor->pc, cursor_is_exact(cursor)}, false});
    work->size = budget_is_spent(&budget) ? -1 : size;
    walk_spend(cursor->state, (uint32_t)(allowed - budget.left), true);
}

int32_t miss_frame_size(struct cursor *cursor)
{
    struct measuring work = {cursor, -1};
    if (budget_spend(&cursor->state->budget, COST_SCRATCH))
        scratch_run(measure, &work);
    return work.size;
}
