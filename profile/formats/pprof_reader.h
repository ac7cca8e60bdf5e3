/* Reading a pprof file, compressed or not, from any profiler. */
#pragma once

#include "base/span.h"
#include "profile/model/profile.h"

/* It points into itself, so it must not be moved. */
struct saved_profile {
    struct profile profile;
    struct catalog catalog;
    struct profile_type type;
    struct text comments; /* each is terminated */
    struct text fault;
};

/* Keeps the sample type called `value`, or the default one if that is NULL. On failure, `fault`
 * says why. Either way it must be freed. */
bool saved_parse(struct span file, const char *value, struct saved_profile *saved);
void saved_free(struct saved_profile *saved);

static inline const struct value_type *shown_type(const struct profile *profile)
{
    return &profile->type->values[profile->type->value_count - 1];
}
