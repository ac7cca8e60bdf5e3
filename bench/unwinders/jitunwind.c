/* jitunwind_capture, with flags, as the agent calls it. */
#include "pinned.h"

enum { DEEPEST = 2048 };

static inline __attribute__((always_inline)) int capture(ucontext_t *context, void **pcs, int max,
                                                         int *depth)
{
    static uint8_t flags[DEEPEST];
    const struct jitunwind_walk_options options = {.struct_size = sizeof options,
                                                   .ucontext = context};
    struct jitunwind_stack stack = {sizeof stack, (uint64_t *)pcs, flags,
                                    (uint32_t)(max < DEEPEST ? max : DEEPEST), 0};
    int end = jitunwind_capture(&options, &stack);
    *depth = (int)stack.depth;
    return end;
}

static int walk(ucontext_t *context, void **pcs, int max)
{
    int depth;
    capture(context, pcs, max, &depth);
    return depth;
}

static bool claims_complete(ucontext_t *context)
{
    static void *pcs[DEEPEST];
    int depth;
    return capture(context, pcs, DEEPEST, &depth) == JITUNWIND_END_COMPLETE;
}

const struct unwinder unwinder = {"jitunwind", pin_self, walk, claims_complete, false};
