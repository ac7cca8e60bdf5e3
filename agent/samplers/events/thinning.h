/* Bounds the cost of a storm of events, while the samples' weights still add up to its total. */
#pragma once

#include "profile/model/types.h"

/* Returns 0 to pass over an event, or else how many events it stands for. An event's share is the
 * least chance that it should have, such as its size as a fraction of one that is always kept. */
double thinning_weight(enum profile_kind kind, double share);
/* A share that keeps a rare event beside a frequent one. Like events have the same key. */
double thinning_share_by_rarity(uint64_t key);
