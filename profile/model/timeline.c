#include "profile/model/timeline.h"

#include "base/clock.h"

#include <string.h>

#define FINEST_RESOLUTION (10 * MILLISECOND)

static int compare(int64_t a, int64_t b)
{
    return (a > b) - (a < b);
}

static int by_time(const void *left, const void *right)
{
    const struct timeline_entry *a = left;
    const struct timeline_entry *b = right;
    int order = compare(a->when.start, b->when.start);
    return order ? order : compare(a->stack, b->stack);
}

static int by_stack_then_time(const void *left, const void *right)
{
    const struct timeline_entry *a = left;
    const struct timeline_entry *b = right;
    int order = compare(a->stack, b->stack);
    return order ? order : compare(a->when.start, b->when.start);
}

/* The entries must be sorted by stack and then by time. */
static void join_neighbours(struct timeline *timeline)
{
    struct timeline_entry *entries = timeline->entries.items;
    struct timeline_entry *last = entries;
    for (size_t i = 1; i < timeline->entries.count; i++) {
        const struct timeline_entry *next = &entries[i];
        bool is_close =
            next->when.start / timeline->resolution == last->when.start / timeline->resolution;
        if (next->stack != last->stack || !is_close) {
            *++last = *next;
            continue;
        }
        last->when = interval_join(last->when, next->when);
        for (size_t value = 0; value < MOST_VALUES; value++)
            last->values[value] += next->values[value];
    }
    timeline->entries.count = (size_t)(last - entries) + 1;
}

/* Frees half of the room, so that the sort is paid for by many later samples. The loop ends, since
 * a long enough resolution leaves each stack at most two entries, one of them with no time. */
static void make_room(struct timeline *timeline, size_t stack_count)
{
    vector_sort(&timeline->entries, by_stack_then_time);
    if (timeline->resolution < FINEST_RESOLUTION)
        timeline->resolution = FINEST_RESOLUTION;
    join_neighbours(timeline);
    while (timeline->entries.count > stack_count + MOST_EXTRA_TIMES / 2 &&
           timeline->resolution <= INT64_MAX / 2) {
        timeline->resolution *= 2;
        join_neighbours(timeline);
    }
}

bool timeline_add(struct timeline *timeline, struct timeline_entry entry, size_t stack_count)
{
    if (timeline->entries.count >= stack_count + MOST_EXTRA_TIMES)
        make_room(timeline, stack_count);
    bool is_added = vector_add(&timeline->entries, entry);
    timeline->entries.failed = false; /* a later sample may find memory again */
    return is_added;
}

void timeline_sort(struct timeline_entry *entries, size_t count, enum timeline_order order)
{
    if (count > 0)
        qsort(entries, count, sizeof *entries, order == BY_TIME ? by_time : by_stack_then_time);
}

struct timeline_entry *timeline_sorted(const struct timeline *timeline, enum timeline_order order)
{
    size_t count = timeline->entries.count;
    struct timeline_entry *sorted = calloc(count + 1, sizeof *sorted);
    if (sorted && count > 0) {
        memcpy(sorted, timeline->entries.items, count * sizeof *sorted);
        timeline_sort(sorted, count, order);
    }
    return sorted;
}

double interval_clip(struct interval *interval, int64_t from, int64_t to)
{
    const struct interval whole = *interval;
    if (whole.length == 0)
        return whole.start >= from && whole.start < to;
    int64_t start = whole.start > from ? whole.start : from;
    int64_t end = interval_end(whole) < to ? interval_end(whole) : to;
    if (end <= start)
        return 0;
    *interval = (struct interval){start, end - start};
    return (double)interval->length / (double)whole.length;
}

struct interval interval_join(struct interval a, struct interval b)
{
    int64_t start = a.start < b.start ? a.start : b.start;
    int64_t end = interval_end(a) > interval_end(b) ? interval_end(a) : interval_end(b);
    return (struct interval){start, end - start};
}
