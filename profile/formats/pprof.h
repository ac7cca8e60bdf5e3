/* Writes a profile as several smaller pprof files, for a server that limits the size of a
 * request. */
#pragma once

#include "profile/model/profile.h"

/* A sample's time is in two numeric labels: when it began, from the profile's start, and how long
 * it lasted, unless it is an instant. */
#define PPROF_TIME_LABEL "time"
#define PPROF_DURATION_LABEL "duration"
#define PPROF_TIME_UNIT "microseconds"
enum { NANOSECONDS_IN_PPROF_TIME_UNIT = 1000 };

struct pprof_part {
    uint32_t next_stack; /* the first stack to write; it advances past those that are written */
    uint32_t most_stacks;
    size_t most_bytes; /* before compression; the last stack may exceed it */
    /* In pprof's locations. A deeper stack keeps the innermost, under cut_root. */
    size_t most_depth;
    uint32_t cut_root;   /* a location id */
    bool is_for_server;  /* values also go under their aliases, and names are the stable ones */
    bool is_for_stream;  /* it is not compressed, and the pauses are sent apart from it */
    const char *skipped; /* a list of labels, whose names are left out of every sample */
    size_t skipped_size;
    struct recordings recordings; /* borrowed; empty unless the profile is a merge */
};

#define PPROF_WHOLE                                                                                \
    ((struct pprof_part){.most_stacks = UINT32_MAX, .most_bytes = SIZE_MAX, .most_depth = SIZE_MAX})

/* Appends a complete pprof file with the next stacks, and only the names that they need. */
void pprof_write_part(const struct profile *profile, struct pprof_part *part, struct text *file);
