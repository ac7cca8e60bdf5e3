#include "walk/unregistered.h"

#include "walk/cache.h"
#include "walk/shapes.h"

/* The fact for a step by the record is the distance from the return address to the CFA, which is a
 * multiple of a word, plus this bit. */
enum { STEP_IS_GUESSED = 1 };
/* Code may change unannounced, so giving up on a region is never final. */
enum { REGION_BITS = 12, GIVE_UP_AT = 3, RETRY_AT = 64 };

_Atomic uint64_t shape_words[1 << SHAPE_BITS];

/* Returns a number that changes with the size of the frame whose record is at fp. On ARM64 the
 * record may lie at the frame's bottom, so the distance to the caller's record counts too. */
static inline uint64_t size_of_frame(uint64_t sp, uint64_t fp, uint64_t saved_fp)
{
    return fp - sp + (HOST_HAS_LR ? (saved_fp - fp) << 20 : 0);
}

/* Where FP points to no record, SP itself stands for the frame's size. */
static ALWAYS_INLINE uint64_t shape_of_frame(struct cursor *cursor)
{
    const struct site *site = &cursor->site;
    uint64_t sp = cursor->value[HOST_SP];
    struct frame_record record;
    uint64_t word;
    bool has_fp = frame_pointer_read(cursor, &record);
    uint64_t shape =
        has_fp ? shape_of(IS_UNCHANGED, cursor->pc,
                          size_of_frame(sp, record.address, record.saved_fp), record.return_address)
               : shape_of(IS_UNCHANGED, cursor->pc, sp, 0);
    /* After a guess, SP may be too low, and the rule would then name a word that always varies. */
    if (site->source && site->cfa_register == HOST_SP &&
        !(has_fp && (cursor->flags & JITUNWIND_FRAME_GUESSED || site_lacks_proof(site))) &&
        cursor_read_word(cursor, sp + (uint64_t)(site->cfa_offset + site->return_offset), &word))
        shape = shape_mix(shape, word);
    return shape_mix(shape, site->fingerprint.hash);
}

/* A caller's callback must not run on a scratch stack, and its stack may be a copy from long ago.
 */
static bool can_remember(const struct cursor *cursor)
{
    return !cursor->read && !cursor_is_exact(cursor);
}

/* With no budget, no read goes through the kernel, which would need more of the caller's stack. */
bool unregistered_is_checked(struct cursor *cursor)
{
    struct budget whole = cursor->state->budget;
    cursor->state->budget.left = 0;
    bool is_checked = can_remember(cursor) && shapes_find(shape_of_frame(cursor));
    cursor->state->budget = whole;
    return is_checked;
}

void unregistered_note_check(struct cursor *cursor)
{
    if (can_remember(cursor))
        shapes_remember(shape_of_frame(cursor), SHAPE_YES);
}

/* The generation changes when code is registered near the address. */
static inline uint64_t shape_of_step(uint64_t pc, uint64_t sp, struct frame_record record)
{
    uint64_t generation = cache_generation((struct position){pc, false});
    return shape_of(STEPS_BY_RECORD, pc,
                    size_of_frame(sp, record.address, record.saved_fp) + (generation << 44),
                    record.return_address);
}

void unregistered_note_step(const struct cursor *cursor, const struct frame_record *record)
{
    const struct site *site = &cursor->site;
    uint64_t sp = cursor->value[HOST_SP];
    uint64_t base = site->cfa_register == HOST_FP ? record->address : sp;
    /* On ARM64, a bare frame record does not say where the CFA is. */
    if (can_remember(cursor) && site->flags & SITE_GENERATED && site->fingerprint.extents[0] &&
        site_has_record(site) && site_is_plain_return(site) &&
        !(HOST_HAS_LR && site->source == JITUNWIND_SOURCE_FRAME_POINTER) &&
        (uint32_t)-site->return_offset < SHAPE_FACTS &&
        (site->cfa_register == HOST_FP || site->cfa_register == HOST_SP) &&
        base + (uint64_t)(site->cfa_offset + site->fp_slot) == record->address)
        shapes_remember(shape_of_step(cursor->pc, sp, *record),
                        (uint32_t)-site->return_offset |
                            (site->rule_flags & JITUNWIND_RULE_GUESSED ? STEP_IS_GUESSED : 0));
}

/* Returns whether it has taken any step. */
static NOINLINE bool follow_records(struct fast_walk *walk, struct stack_limit limit)
{
    struct sink sink = walk->sink;
    struct fast_regs regs = walk->regs;
    uint32_t flags = walk->flags;
    while (sink.depth < sink.capacity && regs.fp >= regs.sp && regs.fp <= limit.last_record) {
        const struct frame_record record = {regs.fp, memory_word(regs.fp),
                                            memory_word(regs.fp + WORD_SIZE) & pac_mask(limit)};
        uint32_t fact = shapes_find(shape_of_step(regs.pc, regs.sp, record));
        if (!fact)
            break;
        sink_store(&sink, regs.pc, flags);
        flags = fact & STEP_IS_GUESSED ? JITUNWIND_FRAME_GUESSED : 0;
        uint64_t above = HOST_HAS_LR ? fact & ~(uint32_t)STEP_IS_GUESSED : WORD_SIZE;
        regs =
            (struct fast_regs){record.return_address, regs.fp + WORD_SIZE + above, record.saved_fp};
    }
    bool has_stepped = sink.depth != walk->sink.depth;
    walk->sink.depth = sink.depth;
    walk->regs = regs;
    walk->flags = flags;
    return has_stepped;
}

int unregistered_continue(struct fast_walk *walk, struct stack_bounds bounds,
                          struct walk_state *state)
{
    int result = STEPPED;
    while (result == STEPPED && !walk->sink.on_frame && stack_holds_word(bounds, walk->regs.sp) &&
           follow_records(walk, stack_limit_of(bounds)))
        result = walk->sink.depth == walk->sink.capacity ? JITUNWIND_END_TRUNCATED
                                                         : fast_from_return(walk, bounds, state);
    return result;
}

/* The fact for a futile region is one more than the number of failures in a row. */
static uint64_t region_of(uint64_t pc)
{
    return shape_of(IS_FUTILE_REGION, pc >> REGION_BITS, 0, 0);
}

bool unregistered_is_futile(uint64_t pc)
{
    return shapes_find(region_of(pc));
}

void unregistered_note_futile(uint64_t pc, bool has_found_rule)
{
    uint32_t fact = has_found_rule ? 1 : shapes_find(region_of(pc)) + 1;
    shapes_remember(region_of(pc), fact < RETRY_AT ? fact : GIVE_UP_AT);
}

void unregistered_forget_futile(uint64_t pc)
{
    if (unregistered_is_futile(pc))
        shapes_remember(region_of(pc), SHAPE_UNKNOWN);
}

bool unregistered_gives_up(struct cursor *cursor)
{
    uint64_t fp;
    uint32_t fact = shapes_find(region_of(cursor->pc));
    /* A generation of 0 shows that no code has been registered in the region. */
    if (fact < GIVE_UP_AT || fact + 1 >= RETRY_AT ||
        cache_generation((struct position){cursor->pc, true}) != 0 ||
        !cursor_get(cursor, HOST_FP, &fp) || fp - cursor->value[HOST_SP] <= FARTHEST_RECORD)
        return false;
    shapes_remember(region_of(cursor->pc), fact + 1);
    return true;
}
