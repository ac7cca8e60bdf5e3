/* The rows of a table, summed over a profile's samples and over those of its base. What a row
 * stands for is up to the caller: a method, a line, a thread or a stretch of time. */
#pragma once

#include "profile/model/profile.h"

enum side { SIDE_PROFILE, SIDE_BASE, SIDES };
enum measure { MEASURE_SELF, MEASURE_TOTAL, MEASURES };

struct row_key {
    uint32_t name; /* a number in the catalog's strings */
    uint32_t number;
};

struct row {
    struct row_key key;
    const char *name;
    double sums[MEASURES][SIDES];
    uint32_t detail; /* the string to which tally_add_detail gave the most, or 0 */
    double detail_sum;
    uint64_t last_sample; /* the last that added to the total, so that recursion counts once */
};

/* A zeroed tally is empty. If memory runs out, rows.failed is set. */
struct tally {
    struct VECTOR(struct row) rows;
    struct intern_table keys;
    struct intern_table details;
    /* These describe the sample that is being added. */
    const struct profile *profile;
    enum side side;
    uint64_t sample;
};

/* Says that the following additions are for another sample. */
void tally_next_sample(struct tally *tally, const struct profile *profile, enum side side);
/* Adds a value to a row's total, unless this sample already has, and perhaps to its self. */
void tally_add(struct tally *tally, struct row_key key, double value, bool is_self);
/* Counts a value toward what a row mostly consists of. The base's samples are left out. */
void tally_add_detail(struct tally *tally, struct row_key key, uint32_t detail, double value);

/* The profile's sum less the base's, which is 0 if there is no base. */
static inline double row_change(const struct row *row, enum measure measure)
{
    return row->sums[measure][SIDE_PROFILE] - row->sums[measure][SIDE_BASE];
}

/* Nothing can be added after these two. The first puts the largest change first, up or down. */
void tally_sort(struct tally *tally, enum measure measure);
void tally_sort_by_key(struct tally *tally);
void tally_free(struct tally *tally);
