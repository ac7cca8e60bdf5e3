#include "sampling/unsampled.h"

#include <stdatomic.h>

static _Atomic int64_t totals[UNSAMPLED_CAUSES]; /* relaxed: only sums */

void unsampled_add(enum unsampled_cause cause, int64_t nanoseconds)
{
    if (nanoseconds > 0)
        atomic_fetch_add_explicit(&totals[cause], nanoseconds, memory_order_relaxed);
}

int64_t unsampled_take(enum unsampled_cause cause, int64_t period)
{
    int64_t periods = atomic_load_explicit(&totals[cause], memory_order_relaxed) / period;
    atomic_fetch_sub_explicit(&totals[cause], periods * period, memory_order_relaxed);
    return periods;
}

const char *unsampled_frame(enum unsampled_cause cause)
{
    static const char *const names[UNSAMPLED_CAUSES] = {
        [UNSAMPLED_SMALL_STACK] = "[unsampled: small stack]",
        [UNSAMPLED_UNKNOWN_STACK] = "[unsampled: unknown stack]",
        [UNSAMPLED_NO_TIMER] = "[unsampled: no timer]",
        [UNSAMPLED_SIGNAL_TAKEN] = "[unsampled: signal taken]",
        [UNSAMPLED_KERNEL] = "[unsampled: kernel]"};
    return names[cause];
}
