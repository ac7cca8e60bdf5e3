#include "base/random.h"

#include "base/clock.h"

#include <stdatomic.h>

#define GOLDEN_RATIO UINT64_C(0x9e3779b97f4a7c15)

/* This is the output function of the SplitMix64 generator. */
double random_fraction_for(uint64_t key)
{
    uint64_t bits = key * GOLDEN_RATIO;
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
    return (double)(bits >> 11) * 0x1p-53;
}

double random_fraction(void)
{
    static _Atomic uint64_t count; /* relaxed, since callers need only different values */
    return random_fraction_for(
        atomic_fetch_add_explicit(&count, GOLDEN_RATIO, memory_order_relaxed) +
        (uint64_t)now(CLOCK_MONOTONIC_COARSE));
}
