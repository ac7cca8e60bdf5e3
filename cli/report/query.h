/* Turns report's options into filters, and applies them to a merged profile and to its base. Errors
 * are reported on stderr. */
#pragma once

#include "cli/support/options.h"
#include "profile/queries/compare.h"
#include "profile/queries/filter.h"
#include "profile/queries/merge.h"
#include "profile/queries/tally.h"

struct query {
    const struct query_options *options;
    enum measure order;
    enum normalization normalization;
    int64_t from; /* as in struct filter */
    int64_t to;
    char *label_names[MOST_REPEATS]; /* each is followed by its value */
    /* These three are indexed by a location's id. query_match_frames sets them. */
    uint32_t *shown;
    bool *focus;
    bool *ignore;
};

/* What a query leaves of one type of profile. It points into itself, so it must not be moved. */
struct answer {
    const struct merge *wholes[SIDES]; /* the base's is NULL unless there is a comparison */
    struct selection selections[SIDES];
    double lengths[SIDES]; /* the nanoseconds of recording that the selections cover, or 0 */
    double base_scale;     /* the factor by which the base's selection has been multiplied */
    struct text scaling;   /* a sentence that explains the factor */
};

/* Checks the options. Returns false after a usage error. The caller frees the query in any case. */
bool query_start(struct query *query, const struct query_options *options);
/* Call this once the catalog has every frame. Returns false if a pattern is not valid. */
bool query_match_frames(struct query *query, struct catalog *catalog);
/* Whether the query can leave out samples. */
bool query_selects(const struct query *query);
/* Whether the query groups a profile's samples by time, and not by a label of that name. */
bool query_groups_by_time(const struct query *query, const struct profile *profile);

/* Fills in an answer whose `wholes` are set. Returns false if the profiles lack a label or the
 * times that the query needs. The caller frees the answer in either case. */
bool query_answer(const struct query *query, struct answer *answer);

void answer_free(struct answer *answer);
void query_free(struct query *query);
