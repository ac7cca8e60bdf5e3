/* Spreads threads over the entries of a shared table. */
#pragma once

#include "host.h"

/* Returns a number below count that is always the same for one thread. Threads that index a shared
 * table with it seldom write to the same cache line. */
static inline unsigned thread_hash(unsigned count)
{
    const uint64_t golden_ratio = 0x9e3779b97f4a7c15;
    return (unsigned)(((host_thread_pointer() * golden_ratio) >> 32) * count >> 32);
}
