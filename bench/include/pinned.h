/* For jitunwind's contestants. */
#pragma once

#include "unwinder.h"

#include <jitunwind.h>

/* The harness loads a contestant with dlopen. A profiler's own code stays loaded, as the agent's
 * does. */
static void pin_self(uintptr_t stack_top)
{
    (void)stack_top;
    jitunwind_pin_library((const void *)pin_self);
}
