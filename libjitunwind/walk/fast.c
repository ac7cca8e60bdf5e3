/* The loops of the fast path.
 *
 * A general loop would decode each rule and branch on its kind. But frames of one shape come in
 * runs, since they come from the same compiler, so each shape has a loop of its own. follow_runs
 * looks up the first frame of a run and picks the loop. In that loop, follow_run, one masked
 * comparison of the next slot shows both that it is the right address's and that its rule has the
 * same shape and flags. When the comparison fails, the run ends and follow_runs looks again.
 *
 * The functions are inlined with constant arguments, so that the compiler generates each loop
 * separately and keeps its state in registers. */
#include "walk/fast.h"

#include "walk/cache.h"
#include "walk/libraries.h"

/* SHAPE_RECORD and SHAPE_STACK are the two kinds of compact rule. SHAPE_CHAINED is a frame whose
 * rule counts from SP, but whose FP turns out to point to its frame record. Reading through FP
 * gives the same words, and the CPU can start those loads before the rule has arrived. */
enum shape { SHAPE_RECORD, SHAPE_CHAINED, SHAPE_STACK };

enum { RUN_BITS = BIT(SOURCE_SHIFT) - 1, ONE_LINK = 1 << LINK_SHIFT };
/* These bits match neither an entry nor a reservation, so expecting them ends a run. */
enum { NO_SLOTS_BITS = COMPACT_REGISTERED };

/* A walk's state, copied into local variables. With a callback there is no array, but frames are
 * counted as if they were stored in one that ends at address 0. */
struct progress {
    struct fast_regs regs;
    struct stack_limit limit;
    uint32_t flags;
    uintptr_t next_pc;
    uintptr_t end;
};

/* The slot that may hold a frame's rule. With a callback, it also has the description, whose header
 * was read before the slot. */
struct candidate {
    uint64_t rule;
    struct description *description;
    uint64_t header;
};

/* A logical AND. ARM64 can chain two comparisons into one branch, while x86-64 is faster with a
 * branch for each. */
#define BOTH(first, second)                                                                        \
    (HOST_HAS_LR ? (first) & (second) : !UNLIKELY(!(first)) && !UNLIKELY(!(second)))

static ALWAYS_INLINE bool fp_is_record(const struct fast_regs *regs, uint64_t rule)
{
    uint64_t record = regs->sp + compact_below(rule, WORD_SIZE) - WORD_SIZE;
    uint64_t fp = regs->fp;
    OPAQUE(record);
    return record == fp;
}

static ALWAYS_INLINE bool can_pop(enum shape shape, const struct progress *progress, uint64_t rule)
{
    const struct fast_regs *regs = &progress->regs;
    if (shape == SHAPE_STACK)
        return stack_rule_fits(regs, rule, progress->limit);
    return BOTH(shape == SHAPE_CHAINED ? fp_is_record(regs, rule) : regs->fp >= regs->sp,
                regs->fp <= progress->limit.last_record);
}

/* Returns whether a slot is the entry for pc, and its rule has the given bits under the mask. */
static ALWAYS_INLINE bool matches(uint64_t word, uint64_t pc, uint64_t bits, uint64_t mask)
{
    return ((word ^ (pc << KEY_SHIFT | bits)) & mask) == 0;
}

static ALWAYS_INLINE struct candidate read_slot(bool calls_back, size_t index)
{
    struct candidate candidate = {0};
    if (calls_back) {
        candidate.description = cache_description(false, index);
        OPAQUE(candidate.description);
        candidate.header = cache_begin_read(&candidate.description->header);
    }
    candidate.rule = slots_peek(cache_compact(false), index);
    return candidate;
}

static ALWAYS_INLINE bool find_next(bool calls_back, uint64_t *pc, uint64_t bits, uint64_t mask,
                                    struct candidate *next)
{
    /* A key has only 48 bits. On ARM64, stripping the signature has already cut the address to
     * that. */
    if (!HOST_SIGNS_ADDRESSES && UNLIKELY(*pc >> (64 - KEY_SHIFT)))
        return false;
    size_t home = slots_home(cache_compact(false), *pc);
    OPAQUE(home);
#pragma GCC unroll 4
    for (size_t way = 0; way < SET_WAYS; way++) {
        OPAQUE(*pc);
        *next = read_slot(calls_back, home ^ way);
        if (!UNLIKELY(!matches(next->rule, *pc, bits, mask)))
            return true;
        if (way == 0 && (uint32_t)(next->rule >> 32) == (uint32_t)(*pc >> KEY_SHIFT))
            break; /* this is probably pc's entry, with a rule of another shape */
    }
    return false;
}

static ALWAYS_INLINE uint32_t flags_after(uint64_t rule)
{
    return rule & COMPACT_GUESSED ? JITUNWIND_FRAME_GUESSED : 0;
}

/* Sets the flags of the frames from first to end. It may also overwrite later flags, up to the
 * capacity. */
static ALWAYS_INLINE void fill_flags(const struct sink *sink, uintptr_t first, uintptr_t end,
                                     uint32_t flags)
{
    enum { AT_ONCE = 16 };
    size_t index = (first - (uintptr_t)sink->pcs) / sizeof *sink->pcs;
    size_t last = (end - (uintptr_t)sink->pcs) / sizeof *sink->pcs;
    if (UNLIKELY(last + AT_ONCE > sink->capacity)) {
        for (volatile uint8_t *next = sink->flags + index; index < last; index++)
            *next++ = (uint8_t)flags;
        return;
    }
    const uint8_t __attribute__((vector_size(AT_ONCE))) same =
        (uint8_t __attribute__((vector_size(AT_ONCE)))){0} + (uint8_t)flags;
    uint8_t *next = sink->flags + index;
    uint8_t *stop = sink->flags + last;
    do
        memcpy(next, &same, sizeof same);
    while ((next += AT_ONCE) < stop);
}

/* Unwinds frames for as long as their rules have the same shape and flags as the first. library is
 * the verified range that they must stay in, or NULL for frames that need no verifying. Returns
 * false if the callback asks to stop. */
static ALWAYS_INLINE bool follow_run(bool calls_back, enum shape shape, struct progress *progress,
                                     const struct sink *sink, struct candidate next,
                                     const struct range *library)
{
    const uint64_t run_bits = RUN_BITS | (calls_back ? COMPACT_DESCRIBED : 0) |
                              (shape == SHAPE_CHAINED ? COMPACT_LINK : 0);
    const uintptr_t first = progress->next_pc;
    struct fast_regs *regs = &progress->regs;
    struct jitunwind_frame frame;
    if (UNLIKELY(!can_pop(shape, progress, next.rule)))
        return true;
    frame.struct_size = sizeof frame;
    frame.source = compact_source(next.rule);
    frame.flags = (uint32_t)(next.rule & COMPACT_REGISTERED) | progress->flags;
    uint64_t mask = slots_key_mask(cache_compact(false)) | run_bits;
    uint64_t bits = next.rule & (run_bits - PAYLOAD_UNUSED);
    OPAQUE(mask);
    if (UNLIKELY(flags_after(next.rule) != progress->flags)) {
        progress->flags = flags_after(next.rule);
        bits = NO_SLOTS_BITS;
    }
    do {
        if (calls_back) {
            frame.pc = regs->pc;
            frame.sp = regs->sp;
            if (UNLIKELY(!cache_finish_describing(next.description, next.header, &frame))) {
                progress->flags = frame.flags & JITUNWIND_FRAME_GUESSED;
                break;
            }
            if (UNLIKELY(sink->on_frame(sink->argument, &frame) != 0)) {
                /* This is dead afterwards, and clearing it frees the registers that would hold it
                 * across the call. */
                *regs = (struct fast_regs){0};
                return false;
            }
        } else {
            *(uint64_t *)progress->next_pc = regs->pc;
        }
        progress->next_pc += sizeof regs->pc;
        if (shape == SHAPE_STACK)
            pop_by_sp(regs, next.rule, progress->limit);
        else
            pop_by_fp(regs, next.rule, progress->limit);
    } while (
        (!library || !UNLIKELY(!range_holds(*library, regs->pc - 1))) &&
        !UNLIKELY(!find_next(calls_back, &regs->pc, bits, mask, &next)) &&
        !UNLIKELY(!BOTH(can_pop(shape, progress, next.rule), progress->next_pc != progress->end)));
    if (!calls_back && sink->flags)
        fill_flags(sink, first, progress->next_pc, frame.flags);
    return true;
}

static ALWAYS_INLINE bool follow_shape(bool calls_back, struct progress *progress,
                                       const struct sink *sink, struct candidate next,
                                       const struct range *library)
{
    if ((next.rule & COMPACT_KIND) == COMPACT_RECORD)
        return follow_run(calls_back, SHAPE_RECORD, progress, sink, next, library);
    if ((next.rule & COMPACT_LINK) == ONE_LINK && fp_is_record(&progress->regs, next.rule))
        return follow_run(calls_back, SHAPE_CHAINED, progress, sink, next, library);
    return follow_run(calls_back, SHAPE_STACK, progress, sink, next, library);
}

static ALWAYS_INLINE bool is_verified(uint64_t rule, struct position position,
                                      const struct walk_state *state)
{
    return !UNLIKELY(rule & COMPACT_UNLOADABLE) ||
           range_holds(state->library, position_address(position));
}

static ALWAYS_INLINE bool is_usable(uint64_t rule, bool calls_back)
{
    return calls_back ? rule & COMPACT_DESCRIBED : rule != 0;
}

/* Reports a frame that is not part of a run: an interrupted frame, or the outermost one. */
static ALWAYS_INLINE int report_one(bool calls_back, struct fast_walk *walk, bool exact,
                                    struct found_slot found)
{
    struct jitunwind_frame frame;
    frame.struct_size = sizeof frame;
    frame.pc = walk->regs.pc;
    frame.sp = walk->regs.sp;
    frame.source = compact_source(found.word);
    frame.flags = walk->flags | (uint32_t)(found.word & COMPACT_REGISTERED);
    if (!calls_back)
        sink_store(&walk->sink, frame.pc, frame.flags);
    else if (!cache_describe(exact, found, &frame))
        return STEPPED;
    else if (!sink_call(&walk->sink, &frame))
        return JITUNWIND_END_TRUNCATED;
    return compact_is_end(found.word) ? JITUNWIND_END_COMPLETE : STEPPED;
}

enum { HAS_LEFT_LIBRARY = NEEDS_LIBRARY - 1 };

/* Unwinds one run after another, while all frames are in one verified library, or while none needs
 * verifying. It calls nothing but the callback, so that its state can stay in registers. */
static ALWAYS_INLINE int follow_runs(bool calls_back, struct fast_walk *walk,
                                     struct stack_limit limit, const struct range *library)
{
    struct sink *sink = &walk->sink;
    const uintptr_t base =
        calls_back ? -(sink->capacity * sizeof *sink->pcs) : (uintptr_t)sink->pcs;
    struct progress progress = {walk->regs, limit, walk->flags,
                                base + sink->depth * sizeof *sink->pcs,
                                base + sink->capacity * sizeof *sink->pcs};
    int result = STEPPED;
    struct found_slot found;
    uintptr_t before;
    do {
        before = progress.next_pc;
        OPAQUE(progress.regs.pc);
        found = slots_find(cache_compact(false), progress.regs.pc);
        struct candidate next =
            calls_back ? read_slot(true, found.index) : (struct candidate){.rule = found.word};
        if (UNLIKELY(!is_usable(found.word, calls_back) || next.rule != found.word))
            break;
        if (library
                ? !(found.word & COMPACT_UNLOADABLE) || !range_holds(*library, progress.regs.pc - 1)
                : UNLIKELY(found.word & COMPACT_UNLOADABLE))
            result = library ? HAS_LEFT_LIBRARY : NEEDS_LIBRARY;
        else if (compact_is_end(found.word))
            result = JITUNWIND_END_COMPLETE;
        else if (UNLIKELY(!follow_shape(calls_back, &progress, sink, next, library) ||
                          progress.next_pc == progress.end))
            result = JITUNWIND_END_TRUNCATED;
    } while (result == STEPPED && progress.next_pc != before);
    walk->regs = progress.regs;
    walk->flags = progress.flags;
    sink->depth = (uint32_t)((progress.next_pc - base) / sizeof *sink->pcs);
    return result == JITUNWIND_END_COMPLETE ? report_one(calls_back, walk, false, found) : result;
}

int fast_into_arrays(struct fast_walk *walk, struct stack_limit limit)
{
    return follow_runs(false, walk, limit, NULL);
}

int fast_into_callback(struct fast_walk *walk, struct stack_limit limit)
{
    return follow_runs(true, walk, limit, NULL);
}

static NOINLINE int in_library(struct fast_walk *walk, struct stack_limit limit,
                               struct range library)
{
    return walk->sink.on_frame ? follow_runs(true, walk, limit, &library)
                               : follow_runs(false, walk, limit, &library);
}

int fast_through_libraries(struct fast_walk *walk, struct stack_limit limit,
                           struct walk_state *state)
{
    int result = NEEDS_LIBRARY;
    for (uint32_t depth = UINT32_MAX; result == NEEDS_LIBRARY;) {
        uint64_t address = walk->regs.pc - 1;
        if (depth == walk->sink.depth ||
            (!range_holds(state->library, address) && !libraries_verify(state, address)))
            return STEPPED;
        depth = walk->sink.depth;
        result = in_library(walk, limit, state->library);
        if (result == HAS_LEFT_LIBRARY)
            result = fast_outside_libraries(walk, limit);
    }
    return result;
}

int fast_from_interrupt(struct fast_walk *walk, uint64_t link_register, struct stack_bounds bounds,
                        struct walk_state *state)
{
    const struct position position = {walk->regs.pc, true};
    struct fast_regs caller = walk->regs;
    struct found_slot found = slots_find(cache_compact(true), position.pc);
    if (!is_verified(found.word, position, state)) {
        if (!libraries_verify(state, position.pc))
            return STEPPED;
        found = slots_find(cache_compact(true), position.pc);
    }
    if (!is_usable(found.word, walk->sink.on_frame != NULL))
        return STEPPED;
    if (compact_is_leaf(found.word)) {
        pop_leaf(&caller, found.word, link_register);
    } else if (!compact_is_end(found.word) &&
               (!stack_holds_word(bounds, caller.sp) ||
                !pop_frame(&caller, found.word, stack_limit_of(bounds)))) {
        return STEPPED;
    }
    int result = report_one(walk->sink.on_frame != NULL, walk, true, found);
    if (result != STEPPED || walk->sink.depth == 0)
        return result;
    walk->regs = caller;
    walk->flags = flags_after(found.word);
    return walk->sink.capacity == 1 ? JITUNWIND_END_TRUNCATED
                                    : fast_from_return(walk, bounds, state);
}
