/* Spreads threads over the entries of a shared table. */
#pragma once

#include "host.h"
#include "os/compiler.h"

/* Returns a number below count that is always the same for one thread. Threads that index a shared
 * table with it seldom write to the same cache line. */
static inline unsigned thread_hash(unsigned count)
{
    return (unsigned)(((host_thread_pointer() * GOLDEN_RATIO) >> 32) * count >> 32);
}
