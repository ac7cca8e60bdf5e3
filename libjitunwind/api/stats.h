/* Counters. None is touched by a warm walk. */
#pragma once

#include <jitunwind.h>

enum statistic {
    STAT_METHODS,
    STAT_TABLES,
    STAT_RECORD_BYTES,
    STAT_CACHE_MISSES,
    STAT_UNCACHED_RULES,
    STAT_ANALYSED_RULES,
    STAT_CORRECTED_RULES,
    STAT_BUSY_WALKS,
    STAT_COUNT,
};

void stats_add(enum statistic which, int64_t amount);
int stats_get(struct jitunwind_stats *stats);
