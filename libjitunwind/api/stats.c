/* Relaxed throughout: the counters order nothing. */
#include "api/stats.h"

#include "api/sized.h"

#include <errno.h>
#include <stdatomic.h>

static _Atomic uint64_t counters[STAT_COUNT];

void stats_add(enum statistic which, int64_t amount)
{
    atomic_fetch_add_explicit(&counters[which], (uint64_t)amount, memory_order_relaxed);
}

static uint64_t value(enum statistic which)
{
    return atomic_load_explicit(&counters[which], memory_order_relaxed);
}

int stats_get(struct jitunwind_stats *stats)
{
    if (!stats || stats->struct_size < FIRST_STATS_SIZE)
        return -EINVAL;
    const struct jitunwind_stats now = {
        .methods = value(STAT_METHODS),
        .tables = value(STAT_TABLES),
        .record_bytes = value(STAT_RECORD_BYTES),
        .cache_misses = value(STAT_CACHE_MISSES),
        .uncached_rules = value(STAT_UNCACHED_RULES),
        .analysed_rules = value(STAT_ANALYSED_RULES),
        .corrected_rules = value(STAT_CORRECTED_RULES),
        .busy_walks = value(STAT_BUSY_WALKS),
    };
    sized_export(stats, &now, sizeof now);
    return 0;
}
