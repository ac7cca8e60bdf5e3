/* The fast path, which unwinds frames that have a cached compact rule. Every kind of walk takes it
 * wherever it can. */
#pragma once

#include "walk/compact.h"

/* Receives a walk's frames, either in arrays or through a callback. */
struct sink {
    uint64_t *pcs;
    uint8_t *flags; /* optional */
    int (*on_frame)(void *argument, const struct jitunwind_frame *frame);
    void *argument;
    uint32_t depth; /* the number of frames so far */
    uint32_t capacity;
};

struct fast_walk {
    struct fast_regs regs; /* the next frame to report */
    uint32_t flags;        /* that frame's flags, as far as the step to it decides them */
    struct sink sink;
};

/* These are the parts of fast_from_return. The first two return NEEDS_LIBRARY at a frame whose
 * library has to be verified, and the third continues from there. */
enum { NEEDS_LIBRARY = STEPPED - 1 };
int fast_into_arrays(struct fast_walk *walk, struct stack_limit limit);
int fast_into_callback(struct fast_walk *walk, struct stack_limit limit);
int fast_through_libraries(struct fast_walk *walk, struct stack_limit limit,
                           struct walk_state *state);

static ALWAYS_INLINE int fast_outside_libraries(struct fast_walk *walk, struct stack_limit limit)
{
    return walk->sink.on_frame ? fast_into_callback(walk, limit) : fast_into_arrays(walk, limit);
}

/* Continues a walk from a return address. The sink must have room for that frame. Returns STEPPED
 * at a frame that needs the general step, without reporting it, or else an enum jitunwind_end. */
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

/* Does the same from a walk's first frame, which is at an interrupted PC. */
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
