/* The contestant that calls jitunwind_walk, with a callback that stores each address. */
#include "pinned.h"

static int keep(void *argument, const struct jitunwind_frame *frame)
{
    void ***next = argument;
    *(*next)++ = (void *)frame->pc;
    return 0;
}

static int walk(ucontext_t *context, void **pcs, int max)
{
    void **next = pcs;
    const struct jitunwind_walk_options options = {.struct_size = sizeof options,
                                                   .ucontext = context,
                                                   .on_frame = keep,
                                                   .argument = &next,
                                                   .max_frames = (uint32_t)max};
    jitunwind_walk(&options);
    return (int)(next - pcs);
}

const struct unwinder unwinder = {"jitunwind_walk", pin_self, walk, NULL, false};
