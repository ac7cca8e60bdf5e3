/* The counters behind jitunwind_get_stats. A warm walk touches none of them. */
#pragma once

#include <jitunwind.h>

enum statistic {
    STAT_METHODS,
    STAT_TABLES,
    STAT_RECORD_BYTES,
    STAT_NEW_MISSES,
    STAT_CROWDED_MISSES,
    STAT_CHANGED_MISSES,
    STAT_DETAIL_MISSES,
    STAT_INTERRUPTED_MISSES,
    STAT_UNCACHED_RULES,
    STAT_ANALYSED_RULES,
    STAT_CORRECTED_RULES,
    STAT_BUSY_WALKS,
    STAT_OVER_BUDGET_WALKS,
    STAT_COUNT,
};

/* Counts one event in a walk. */
void stats_count(enum statistic which);
/* Adjusts a figure of the registry's writers, which can go up and down. */
void stats_add(enum statistic which, int64_t amount);
int stats_get(struct jitunwind_stats *stats);
