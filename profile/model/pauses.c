#include "profile/model/pauses.h"

#include "base/clock.h"

static int by_process_then_time(const void *left, const void *right)
{
    const struct pause *a = left;
    const struct pause *b = right;
    if (a->pid != b->pid)
        return a->pid < b->pid ? -1 : 1;
    return (a->when.start > b->when.start) - (a->when.start < b->when.start);
}

void pauses_sort(struct pauses *pauses)
{
    vector_sort(pauses, by_process_then_time);
}

/* Joins runs of pauses that together last no longer than `longest`. So a long pause keeps an entry
 * of its own for as long as shorter ones can make room. */
static void join_neighbours(struct pauses *pauses, int64_t longest, bool across_processes)
{
    struct pause *last = pauses->items;
    for (size_t i = 1; i < pauses->count; i++) {
        const struct pause *next = &pauses->items[i];
        const struct interval both = interval_join(last->when, next->when);
        if (both.length > longest || (next->pid != last->pid && !across_processes)) {
            *++last = *next;
            continue;
        }
        *last = (struct pause){both, last->nanoseconds + next->nanoseconds,
                               last->count + next->count, next->pid == last->pid ? last->pid : 0};
    }
    pauses->count = (size_t)(last - pauses->items) + 1;
}

/* Frees half of the room. Only when there are tens of thousands of processes are the pauses of
 * different ones joined. */
static void make_room(struct pauses *pauses)
{
    pauses_sort(pauses);
    for (int across = 0; across <= 1; across++) {
        for (int64_t longest = MILLISECOND;
             pauses->count > MOST_PAUSES / 2 && longest <= INT64_MAX / 2; longest *= 2)
            join_neighbours(pauses, longest, across);
    }
}

void pauses_append(struct pauses *pauses, struct pause pause)
{
    if (pauses->count >= MOST_PAUSES)
        make_room(pauses);
    vector_add(pauses, pause);
}

void pauses_add_between(struct pauses *pauses, const struct pauses *others, int64_t from,
                        int64_t to)
{
    for (size_t i = 0; others && i < others->count; i++) {
        struct pause pause = others->items[i];
        double share = interval_clip(&pause.when, from, to);
        if (share <= 0)
            continue;
        if (share < 1) {
            pause.nanoseconds = (int64_t)(share * (double)pause.nanoseconds);
            pause.count = (uint32_t)(share * (pause.count - 1)) + 1;
        }
        pauses_append(pauses, pause);
    }
}

struct pause_totals pauses_total(const struct pauses *pauses)
{
    struct pause_totals totals = {0};
    for (size_t i = 0; pauses && i < pauses->count; i++) {
        const struct pause *pause = &pauses->items[i];
        int64_t mean = pause->nanoseconds / (pause->count ? pause->count : 1);
        totals.count += pause->count;
        totals.nanoseconds += pause->nanoseconds;
        totals.longest = mean > totals.longest ? mean : totals.longest;
    }
    return totals;
}
