#include "unwinder.h"

#include <jitunwind.h>

static int walk(ucontext_t *context, void **pcs, int max)
{
    return jitunwind_backtrace(context, pcs, max);
}

static int go_on(void *argument, const struct jitunwind_frame *frame)
{
    (void)argument;
    (void)frame;
    return 0;
}

static bool claims_complete(ucontext_t *context)
{
    const struct jitunwind_walk_options options = {
        .struct_size = sizeof options, .ucontext = context, .on_frame = go_on};
    return jitunwind_walk(&options) == JITUNWIND_END_COMPLETE;
}

const struct unwinder unwinder = {"jitunwind", NULL, walk, claims_complete, false};
