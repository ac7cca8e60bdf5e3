/* Decides by how much to scale a base profile, so that its difference from another means
 * something. */
#pragma once

#include "profile/model/profile.h"

enum normalization { NORMALIZE_LENGTH, NORMALIZE_TOTAL, NORMALIZE_NONE, NORMALIZATIONS };

/* What is known of one of the two profiles. */
struct extent {
    double length; /* in nanoseconds, or 0 if it is not known */
    double total;  /* of all its samples in that time, before any other filter */
};

/* Returns the factor for the base's values, and appends a sentence that explains it. */
double compare_scale(const struct profile_type *type, enum normalization how, struct extent profile,
                     struct extent base, struct text *sentence);

/* Whether a type's values are what is live at one moment, and so do not grow with time. */
bool compare_is_snapshot(const struct profile_type *type);
