/* A profile's samples as the page holds them. Their times are counted in slices of a millisecond,
 * or in longer ones if there would be too many samples for a browser. */
#pragma once

#include "profile/formats/html_stacks.h"

struct html_slices {
    int64_t first; /* from the profile's start */
    int64_t count; /* at least 1 */
};

struct html_sample {
    uint32_t stack;  /* its number on the page */
    uint32_t thread; /* its name's number in the stacks' texts */
    struct html_slices when;
    double value;
};

struct html_samples {
    struct VECTOR(struct html_sample) sorted; /* its `failed` says whether memory ran out */
    int64_t slice;                            /* in nanoseconds, or 0 if there are no times */
};

/* Returns the samples of a profile, or of its base. Those of a comparison have no times, since the
 * two runs do not line up, and no threads. The caller frees `sorted`. */
struct html_samples html_samples_of(const struct html_profile *shown, bool is_base,
                                    struct html_stacks *stacks);
/* Returns the slices that stand for an interval. */
struct html_slices html_slices_of(const struct profile *profile, int64_t slice,
                                  struct interval when);
