/* Adds up profiles of one type that have different catalogs, such as those of several files. */
#pragma once

#include "profile/model/profile.h"

/* This struct points into itself, so it must not be moved. */
struct merge {
    /* Samples keep their times, so it lasts from the earliest start to the latest end. If no sample
     * has a time, its duration is the sum of the parts', as in pprof. */
    struct profile profile;
    struct profile_type type;
    struct pauses pauses;
    struct recordings parts;    /* when each was recorded */
    size_t parts_without_times; /* not counting the empty ones */
    size_t parts_without_length;
    int64_t length; /* the sum of the parts' durations, in nanoseconds */
    int64_t end;    /* of the part that ends last */
};

/* Starts an empty merge for profiles of a type. The catalog is borrowed. */
void merge_start(struct merge *merge, struct catalog *catalog, const struct profile_type *type);
/* Whether a profile shows the same value as the merge, in the same unit or in another of time. */
bool merge_accepts(const struct merge *merge, const struct profile *part);
/* Converts the merge to the unit of a profile that it accepts, if that unit is the smaller. */
void merge_take_finer_unit(struct merge *merge, const struct profile *other);
/* If the part is itself a merge, `recordings` has its parts, and is otherwise empty. Returns false
 * if memory ran out. */
bool merge_add(struct merge *merge, const struct profile *part,
               const struct recordings *recordings);
/* Returns how much of the parts' durations lies in a range, which has gaps if they do not meet. */
double merge_length_in(const struct merge *merge, struct interval range);
void merge_free(struct merge *merge);
