/* Bounds the cost of a storm of events, while the samples' weights still add up to its total. */
#pragma once

#include "profile/types.h"

/* Returns 0 to pass over an event, or else how many events it stands for. An event's share is its
 * size as a fraction of one that should always be kept. */
double thinning_weight(enum profile_kind kind, double share);
