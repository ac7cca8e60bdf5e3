/* Bounds the cost of a storm of events, while the samples' weights still add up to its total. */
#pragma once

#include "profile/model/types.h"

#include <stdatomic.h>

enum { RARITY_COUNTERS = 1024 };

/* Start from {0}. Any thread may use it. Relaxed: whatever count a race gives, the weight matches.
 */
struct thinning {
    _Atomic int64_t intervals[PROFILE_KINDS];
    _Atomic uint32_t counts[PROFILE_KINDS];
    struct {
        _Atomic uint32_t interval;
        _Atomic uint32_t count;
    } counters[RARITY_COUNTERS];
};

/* Returns 0 to pass over an event, or else how many events it stands for. An event's share is the
 * least chance that it should have, such as its size as a fraction of one that is always kept. */
double thinning_weight(struct thinning *thinning, enum profile_kind kind, double share);
/* Returns a share that keeps a rare event beside a frequent one. Similar events have the same key.
 */
double thinning_share_by_rarity(struct thinning *thinning, uint64_t key);
