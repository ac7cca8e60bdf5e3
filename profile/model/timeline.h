/* When a profile's samples were taken. A timeline's memory is bounded: when it is full, it joins
 * the samples of one stack that are close in time, so it loses resolution and never a value. A
 * zeroed timeline is empty. */
#pragma once

#include "base/vector.h"
#include "profile/model/types.h"

/* In nanoseconds. A CPU sample, an allocation and an exception are instants, of length 0. Wall time
 * and a wait for a lock have a length, over which their values are spread evenly. */
struct interval {
    int64_t start; /* since the Unix epoch, or 0 if the time is not known */
    int64_t length;
};

/* A timeline has room for two entries for each distinct stack, and this many more. */
enum { MOST_EXTRA_TIMES = 1 << 18 };

struct timeline_entry {
    struct interval when;
    double values[MOST_VALUES];
    uint32_t stack; /* its number in the profile */
};

struct timeline {
    struct VECTOR(struct timeline_entry) entries; /* in no particular order */
    /* This is 0 while every sample has its own time. Once some have been joined, most of the total
     * is still within this many nanoseconds of its time. */
    int64_t resolution;
};

/* `stack_count` is the number of the profile's distinct stacks. Returns false if memory ran out. */
bool timeline_add(struct timeline *timeline, struct timeline_entry entry, size_t stack_count);

enum timeline_order { BY_TIME, BY_STACK_THEN_TIME };
void timeline_sort(struct timeline_entry *entries, size_t count, enum timeline_order order);
/* Returns a sorted copy of the entries, which the caller frees, or NULL if memory ran out. */
struct timeline_entry *timeline_sorted(const struct timeline *timeline, enum timeline_order order);

/* Cuts an interval down to its part in the range from `from` up to, but not including, `to`.
 * Returns the share of it that is left, from 0 to 1. */
double interval_clip(struct interval *interval, int64_t from, int64_t to);
/* Returns the shortest interval that covers both. */
struct interval interval_join(struct interval a, struct interval b);

static inline int64_t interval_end(struct interval interval)
{
    return interval.start + interval.length;
}
