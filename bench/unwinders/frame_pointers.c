/* The contestant that only follows frame pointers. */
#include "frame_pointers.h"
#include "unwinder.h"

static uintptr_t top;

static void prepare(uintptr_t stack_top)
{
    top = stack_top;
}

static int walk(ucontext_t *context, void **pcs, int max)
{
    uintptr_t here = (uintptr_t)__builtin_frame_address(0);
    return context ? frame_pointer_walk(context, top, pcs, max)
                   : follow_frame_records(here, here, top, pcs, max);
}

const struct unwinder unwinder = {"frame pointers", prepare, walk, 0, false};
