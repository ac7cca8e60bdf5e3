/* Reads a pprof file from any profiler, with or without gzip, into the profile model. */
#pragma once

#include "base/span.h"
#include "profile/queries/merge.h"

/* This struct points into itself, so it must not be moved. */
struct saved_profile {
    struct profile profile;
    struct catalog catalog;
    struct profile_type type;
    struct pauses pauses;
    struct recordings recordings; /* empty unless the file is a merge */
    bool lacks_value;     /* the error is that the file has no sample type of the given name */
    struct text comments; /* each comment is followed by a zero byte */
    struct text warning;  /* what may have been lost in reading the file */
    struct text error;
};

/* Reads the sample type called `value`, or the file's default one if that is NULL. If the default
 * one is empty, it reads the last that is not. On failure, `error` says why. The caller must call
 * saved_free in either case. */
bool saved_parse(struct span file, const char *value, struct saved_profile *saved);
void saved_free(struct saved_profile *saved);
