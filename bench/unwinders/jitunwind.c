/* The main jitunwind contestant: jitunwind_capture with frame flags, as the agent calls it. */
#include "pinned.h"

enum { DEEPEST = 2048 };

static int last_end;

static int walk(ucontext_t *context, void **pcs, int max)
{
    static uint8_t flags[DEEPEST];
    const struct jitunwind_walk_options options = {.struct_size = sizeof options,
                                                   .ucontext = context};
    struct jitunwind_stack stack = {sizeof stack, (uint64_t *)pcs, flags,
                                    (uint32_t)(max < DEEPEST ? max : DEEPEST), 0};
    last_end = jitunwind_capture(&options, &stack);
    return (int)stack.depth;
}

static bool claims_complete(ucontext_t *context)
{
    (void)context;
    return last_end == JITUNWIND_END_COMPLETE;
}

const struct unwinder unwinder = {"jitunwind", pin_self, walk, claims_complete, false};
