/* The nth event of an interval is kept with probability KEPT_IN_FULL / n. That is fixed before the
 * draw, so weighting by its inverse has no bias, and the number kept grows as the logarithm. */
#include "sampling/thinning.h"

#include "util/clock.h"
#include "util/random.h"

#include <stdatomic.h>

#define INTERVAL (100 * MILLISECOND)

enum { KEPT_IN_FULL = 16 };

/* Relaxed: whatever count a race gives, the weight matches it. */
static _Atomic int64_t intervals[PROFILE_KINDS];
static _Atomic uint32_t counts[PROFILE_KINDS];

double thinning_weight(enum profile_kind kind, double share)
{
    int64_t interval = now(CLOCK_MONOTONIC_COARSE) / INTERVAL;
    if (atomic_exchange_explicit(&intervals[kind], interval, memory_order_relaxed) != interval)
        atomic_store_explicit(&counts[kind], 0, memory_order_relaxed);
    double chance =
        KEPT_IN_FULL / (1.0 + atomic_fetch_add_explicit(&counts[kind], 1, memory_order_relaxed));
    if (share > chance)
        chance = share;
    if (chance >= 1)
        return 1;
    return random_fraction() < chance ? 1 / chance : 0;
}
