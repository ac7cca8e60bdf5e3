/* The first events of an interval are all kept. After those, they are taken in blocks whose size
 * doubles whenever the count has, and one event at a random place in each block stands for the
 * block. So the weights have no bias, their sum is off by less than a block, and the number kept
 * grows as the logarithm. */
#include "agent/samplers/events/thinning.h"

#include "base/clock.h"
#include "base/random.h"

#define INTERVAL (100 * MILLISECOND)

enum { KEPT_IN_FULL = 16, KEPT_OF_EACH_KEY = 2, HALF_WORD = 32 };

double thinning_weight(struct thinning *thinning, enum profile_kind kind, double share)
{
    int64_t interval = now(CLOCK_MONOTONIC_COARSE) / INTERVAL;
    if (atomic_exchange_explicit(&thinning->intervals[kind], interval, memory_order_relaxed) !=
        interval)
        atomic_store_explicit(&thinning->counts[kind], 0, memory_order_relaxed);
    uint32_t count = atomic_fetch_add_explicit(&thinning->counts[kind], 1, memory_order_relaxed);
    uint32_t block = 1;
    while (count / block >= KEPT_IN_FULL && 2 * share * block <= 1)
        block *= 2;
    double place = random_fraction_for((uint64_t)interval << HALF_WORD | (count - count % block));
    return count % block == (uint32_t)(place * block) ? block : 0;
}

/* Keys share counters. The interval goes into the hash, so that no two share one for long. */
double thinning_share_by_rarity(struct thinning *thinning, uint64_t key)
{
    uint32_t interval = (uint32_t)(now(CLOCK_MONOTONIC_COARSE) / INTERVAL);
    size_t index = (size_t)(random_fraction_for(key + interval) * RARITY_COUNTERS);
    if (atomic_exchange_explicit(&thinning->counters[index].interval, interval,
                                 memory_order_relaxed) != interval)
        atomic_store_explicit(&thinning->counters[index].count, 0, memory_order_relaxed);
    return KEPT_OF_EACH_KEY / (1.0 + atomic_fetch_add_explicit(&thinning->counters[index].count, 1,
                                                               memory_order_relaxed));
}
