#pragma once

#include "host.h"

/* A number below count that stays the same for a thread. Threads use it to keep apart in a shared
 * table, so that they seldom write to the same cache line. */
static inline unsigned thread_hash(unsigned count)
{
    const uint64_t golden_ratio = 0x9e3779b97f4a7c15;
    return (unsigned)(((host_thread_pointer() * golden_ratio) >> 32) * count >> 32);
}
