/* The first events of an interval are all kept. After those, they are taken in blocks whose size
 * doubles whenever the count has, and one event at a random place in each block stands for the
 * block. So the weights have no bias, their sum is off by less than a block, and the number kept
 * grows as the logarithm. */
#include "agent/samplers/events/thinning.h"

#include "base/clock.h"
#include "base/random.h"

#define INTERVAL (100 * MILLISECOND)

enum { KEPT_IN_FULL = 16, KEPT_OF_EACH_KEY = 4, HALF_WORD = 32 };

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

/* Returns how many events have had this counter in the interval, and adds one. */
static uint32_t count_in(struct thinning *thinning, size_t index, uint32_t interval)
{
    if (atomic_exchange_explicit(&thinning->counters[index].interval, interval,
                                 memory_order_relaxed) != interval)
        atomic_store_explicit(&thinning->counters[index].count, 0, memory_order_relaxed);
    return atomic_fetch_add_explicit(&thinning->counters[index].count, 1, memory_order_relaxed);
}

/* Keys share counters, as in a count-min sketch. Each key has one in each half of the table, so it
 * looks frequent only if frequent keys have both. The interval goes into the hash, so that no two
 * keys share a counter for long. */
double thinning_share_by_rarity(struct thinning *thinning, uint64_t key)
{
    const size_t half = RARITY_COUNTERS / 2;
    uint32_t interval = (uint32_t)(now(CLOCK_MONOTONIC_COARSE) / INTERVAL);
    size_t both = (size_t)(random_fraction_for(key + interval) * (double)(half * half));
    uint32_t first = count_in(thinning, both % half, interval);
    uint32_t second = count_in(thinning, half + both / half, interval);
    return KEPT_OF_EACH_KEY / (1.0 + (first < second ? first : second));
}
