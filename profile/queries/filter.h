/* Selects a profile's samples by their frames, labels and times. The result is a profile like any
 * other, so every table and every writer works on it. */
#pragma once

#include "profile/queries/keys.h"

struct label_test {
    struct label_key key;
    const char *value; /* "" selects the samples that lack the label */
};

/* A sample is kept if it passes every part. The two arrays are indexed by a location's id. */
struct filter {
    const bool *focus;  /* unless this is NULL, one of the stack's frames must be marked here */
    const bool *ignore; /* unless this is NULL, none of them may be marked here */
    /* Tests of one label are alternatives, and a sample must pass one for each label. */
    const struct label_test *labels;
    size_t label_count;
    /* Nanoseconds from the profile's start. A sample that lasts beyond them keeps its share. */
    int64_t from;
    int64_t to; /* INT64_MAX if there is no end */
};

/* This struct points into itself, so it must not be moved. */
struct selection {
    struct profile profile; /* it shares its type and catalog with the whole */
    struct pauses pauses;
};

/* Every value is also multiplied by `scale`. Returns false if memory ran out. The caller must free
 * the selection in either case. */
bool filter_apply(const struct filter *filter, const struct profile *whole, double scale,
                  struct selection *selection);
/* Returns the part of a profile's duration that lies in the filter's range. */
struct interval filter_range(const struct filter *filter, const struct profile *whole);
void selection_free(struct selection *selection);
