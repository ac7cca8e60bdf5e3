#include "profile/model/timeline.h"

#include "base/clock.h"

#include <string.h>

#define SHORTEST_JOIN (10 * MILLISECOND)
/* Times are rounded on their way from the agent, so intervals that meet may be this far apart. */
#define ROUNDING (MILLISECOND / 100)

enum { LENGTH_CLASSES = 64 };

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

/* Returns the value that reports show. A type that has one value leaves the second at 0. */
static double weight_of(const struct timeline_entry *entry)
{
    return entry->values[1] > 0 ? entry->values[1] : entry->values[0];
}

/* Whether an entry stands for all the time in its interval, as that of a blocked thread does. */
static bool is_solid(const struct timeline_entry *entry)
{
    const double tolerance = 0.01;
    double length = (double)entry->when.length;
    return length > 0 && weight_of(entry) >= (1 - tolerance) * length &&
           weight_of(entry) <= (1 + tolerance) * length;
}

/* What joining two entries of one stack would blur: their value, times how far it could move. */
static double cost_of_joining(const struct timeline_entry *first, const struct timeline_entry *next)
{
    if (is_solid(first) && is_solid(next) &&
        llabs(next->when.start - interval_end(first->when)) <= ROUNDING)
        return 0;
    return (weight_of(first) + weight_of(next)) *
           (double)interval_join(first->when, next->when).length;
}

/* The entries must be sorted by stack and then by time. */
static void join_neighbours(struct timeline *timeline, double most_cost)
{
    struct timeline_entry *entries = timeline->entries.items;
    struct timeline_entry *last = entries;
    for (size_t i = 1; i < timeline->entries.count; i++) {
        const struct timeline_entry *next = &entries[i];
        bool is_alike = next->stack == last->stack && !next->when.start == !last->when.start;
        if (!is_alike || cost_of_joining(last, next) > most_cost) {
            *++last = *next;
            continue;
        }
        last->when = interval_join(last->when, next->when);
        for (size_t value = 0; value < MOST_VALUES; value++)
            last->values[value] += next->values[value];
    }
    timeline->entries.count = (size_t)(last - entries) + 1;
}

static double total_weight(const struct timeline *timeline)
{
    double total = 0;
    for (size_t i = 0; i < timeline->entries.count; i++)
        total += weight_of(&timeline->entries.items[i]);
    return total;
}

/* Returns a length that the entries with at least half of the total do not exceed. */
static int64_t find_resolution(const struct timeline *timeline)
{
    double weights[LENGTH_CLASSES] = {0}; /* each class is twice as long as the one before */
    for (size_t i = 0; i < timeline->entries.count; i++) {
        const struct timeline_entry *entry = &timeline->entries.items[i];
        int64_t steps = is_solid(entry) ? 0 : entry->when.length / SHORTEST_JOIN;
        weights[steps ? LENGTH_CLASSES - __builtin_clzll((uint64_t)steps) : 0] += weight_of(entry);
    }
    int64_t resolution = SHORTEST_JOIN;
    double left = total_weight(timeline) / 2;
    for (size_t i = 0; (left -= weights[i]) > 0 && resolution <= INT64_MAX / 2; i++)
        resolution *= 2;
    return resolution;
}

/* The cheapest joins come first, so a hot stack keeps fine times, and only a rare one's are spread
 * far. A quarter of the room is freed, so that many later samples pay for the sort. */
static void make_room(struct timeline *timeline, size_t stack_count)
{
    const size_t goal = 2 * stack_count + MOST_EXTRA_TIMES - MOST_EXTRA_TIMES / 4;
    const double highest_cost = 0x1p128;
    double most_cost = total_weight(timeline) / (double)timeline->entries.count * SHORTEST_JOIN;
    timeline_sort(timeline->entries.items, timeline->entries.count, BY_STACK_THEN_TIME);
    join_neighbours(timeline, 0);
    if (timeline->entries.count <= goal)
        return;
    while (timeline->entries.count > goal && most_cost > 0 && most_cost < highest_cost) {
        join_neighbours(timeline, most_cost);
        most_cost *= 2;
    }
    int64_t resolution = find_resolution(timeline);
    timeline->resolution = resolution > timeline->resolution ? resolution : timeline->resolution;
}

bool timeline_add(struct timeline *timeline, struct timeline_entry entry, size_t stack_count)
{
    if (timeline->entries.count >= 2 * stack_count + MOST_EXTRA_TIMES)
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
