#include "util/random.h"

#include "util/clock.h"

#include <stdatomic.h>

/* SplitMix64's mixing, of a count and the time. */
double random_fraction(void)
{
    static _Atomic uint64_t count; /* relaxed: it only has to differ */
    const uint64_t golden_ratio = 0x9e3779b97f4a7c15;
    uint64_t bits = atomic_fetch_add_explicit(&count, golden_ratio, memory_order_relaxed) +
                    (uint64_t)now(CLOCK_MONOTONIC_COARSE);
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
    return (double)(bits >> 11) * 0x1p-53;
}
