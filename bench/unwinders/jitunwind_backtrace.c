/* The contestant that calls jitunwind_backtrace. */
#include "pinned.h"

static int walk(ucontext_t *context, void **pcs, int max)
{
    return jitunwind_backtrace(context, pcs, max);
}

const struct unwinder unwinder = {"jitunwind_backtrace", pin_self, walk, NULL, false};
