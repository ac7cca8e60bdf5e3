/* The `prepare` function that jitunwind's contestants share. */
#pragma once

#include "unwinder.h"

#include <jitunwind.h>

/* The harness loads a contestant with dlopen, so every walk would check that its library is still
 * loaded. A real profiler pins its own code, as the agent does, and so does this. */
static void pin_self(uintptr_t stack_top)
{
    (void)stack_top;
    jitunwind_pin_library((const void *)pin_self);
}
