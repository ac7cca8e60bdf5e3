/* The fast path, which every kind of walk takes wherever it can: frames that have compact rules. */
#pragma once

#include "walk/compact.h"

/* Where a walk's frames go: into arrays, or to a callback. */
struct sink {
    uint64_t *pcs;
    uint8_t *flags; /* optional */
    int (*on_frame)(void *argument, const struct jitunwind_frame *frame);
    void *argument;
    uint32_t depth; /* how many it has had */
    uint32_t capacity;
};

struct fast_walk {
    struct fast_regs regs; /* the next frame to report */
    uint32_t flags;        /* that frame's, as far as the step to it decides them */
    struct sink sink;
};

/* The parts of fast_from_return. The first two stop with NEEDS_LIBRARY at a frame whose library
 * has to be verified, and the last goes on from there. */
enum { NEEDS_LIBRARY = STEPPED - 1 };
int fast_into_arrays(struct fast_walk *walk, struct stack_limit limit);
int fast_into_callback(struct fast_walk *walk, struct stack_limit limit);
int fast_through_libraries(struct fast_walk *walk, struct stack_limit limit,
                           struct walk_state *state);

static ALWAYS_INLINE int fast_outside_libraries(struct fast_walk *walk, struct stack_limit limit)
{
    return walk->sink.on_frame ? fast_into_callback(walk, limit) : fast_into_arrays(walk, limit);
}

/* Goes on from a return address, with room in the sink for it. Returns STEPPED at a frame that
 * needs the general step, which it has not reported, or else an enum jitunwind_end. */
static ALWAYS_INLINE int fast_from_return(struct fast_walk *walk, struct stack_bounds bounds,
                                          struct walk_state *state)
{
    if (UNLIKELY(!stack_holds_word(bounds, walk->regs.sp)))
        return STEPPED;
    int result = fast_outside_libraries(walk, stack_limit_of(bounds));
    return UNLIKELY(result == NEEDS_LIBRARY)
               ? fast_through_libraries(walk, stack_limit_of(bounds), state)
               : result;
}

/* Likewise from a walk's first frame, which was interrupted. */
int fast_from_interrupt(struct fast_walk *walk, uint64_t link_register, struct stack_bounds bounds,
                        struct walk_state *state);

static ALWAYS_INLINE void sink_store(struct sink *sink, uint64_t pc, uint32_t flags)
{
    if (sink->flags)
        sink->flags[sink->depth] = (uint8_t)flags;
    sink->pcs[sink->depth++] = pc;
}

/* Returns false if the callback asks to stop. */
static ALWAYS_INLINE bool sink_call(struct sink *sink, const struct jitunwind_frame *frame)
{
    sink->depth++;
    return sink->on_frame(sink->argument, frame) == 0;
}
