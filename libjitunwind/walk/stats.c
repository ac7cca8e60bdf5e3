/* Every access is relaxed, because the counters order nothing. */
#include "walk/stats.h"

#include "os/struct_size.h"
#include "os/thread.h"

#include <errno.h>
#include <stdatomic.h>

enum { SHARDS = 16 };

/* Threads count in different shards, so that misses on many cores do not contend for one cache
 * line. */
static struct {
    _Alignas(64) _Atomic uint64_t counters[STAT_COUNT];
} shards[SHARDS];

void stats_count(enum statistic which)
{
    atomic_fetch_add_explicit(&shards[thread_hash(SHARDS)].counters[which], 1,
                              memory_order_relaxed);
}

void stats_add(enum statistic which, int64_t amount)
{
    atomic_fetch_add_explicit(&shards[0].counters[which], (uint64_t)amount, memory_order_relaxed);
}

static uint64_t value(enum statistic which)
{
    uint64_t sum = 0;
    for (int shard = 0; shard < SHARDS; shard++)
        sum += atomic_load_explicit(&shards[shard].counters[which], memory_order_relaxed);
    return sum;
}

int stats_get(struct jitunwind_stats *stats)
{
    if (!stats || stats->struct_size < MIN_STATS_SIZE)
        return -EINVAL;
    struct jitunwind_stats now = {
        .methods = value(STAT_METHODS),
        .tables = value(STAT_TABLES),
        .record_bytes = value(STAT_RECORD_BYTES),
        .uncached_rules = value(STAT_UNCACHED_RULES),
        .analysed_rules = value(STAT_ANALYSED_RULES),
        .corrected_rules = value(STAT_CORRECTED_RULES),
        .busy_walks = value(STAT_BUSY_WALKS),
        .over_budget_walks = value(STAT_OVER_BUDGET_WALKS),
        .new_misses = value(STAT_NEW_MISSES),
        .crowded_misses = value(STAT_CROWDED_MISSES),
        .changed_misses = value(STAT_CHANGED_MISSES),
        .detail_misses = value(STAT_DETAIL_MISSES),
        .interrupted_misses = value(STAT_INTERRUPTED_MISSES),
    };
    now.cache_misses = now.new_misses + now.crowded_misses + now.changed_misses +
                       now.detail_misses + now.uncached_rules;
    struct_export(stats, &now, sizeof now);
    return 0;
}
