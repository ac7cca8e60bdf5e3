/* The intervals in which the garbage collector had stopped a process's managed threads. The list's
 * memory is bounded: when it is full, it joins a process's pauses that are close in time, and keeps
 * their number and their total. A zeroed list is empty. */
#pragma once

#include "profile/model/timeline.h"

enum { MOST_PAUSES = 1 << 16 };

/* One pause, or several that were joined. */
struct pause {
    struct interval when;
    int64_t nanoseconds; /* the time paused, which is when.length unless several were joined */
    uint32_t count;
    int32_t pid; /* as in the samples' label, or 0 if it is not known */
};

struct pauses VECTOR(struct pause); /* in no particular order */

/* If memory runs out, this sets the list's `failed`. */
void pauses_append(struct pauses *pauses, struct pause pause);
/* Adds the parts of another list's pauses that lie from `from` up to `to`, in nanoseconds since the
 * Unix epoch. `others` may be NULL. */
void pauses_add_between(struct pauses *pauses, const struct pauses *others, int64_t from,
                        int64_t to);
/* Sorts by process, and then by time. */
void pauses_sort(struct pauses *pauses);

struct pause_totals {
    uint64_t count;
    int64_t nanoseconds;
    int64_t longest; /* where several were joined, their mean stands for each */
};

/* `pauses` may be NULL. */
struct pause_totals pauses_total(const struct pauses *pauses);
