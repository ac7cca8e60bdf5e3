/* From the merged windows to the user's files. These say on stderr why they fail. */
#pragma once

#include "cli/collect/merged.h"
#include "cli/support/options.h"

struct delivery {
    const struct options *options;
    unsigned kinds;
    struct text checkpoint; /* a name like an output's */
    int64_t next_checkpoint;
};

/* Returns whether every file could be written now. Call it before profiling. */
bool delivery_start(struct delivery *delivery, const struct options *options, unsigned kinds);
/* Writes a pprof of the profile so far beside the first output, in case the command itself is
 * killed. It does so once a second, or more seldom if that takes long, and says nothing. */
void delivery_checkpoint(struct delivery *delivery, struct merged *merged);
/* Writes the files, prints the summary on stderr, and removes the checkpoint. The profile of a
 * program that failed, or one with no samples, never replaces a file: it gets a numbered name. If a
 * file cannot be written, the pprof is kept in the temporary folder. */
bool delivery_finish(struct delivery *delivery, const struct window *window, bool has_failed);
void delivery_free(struct delivery *delivery);
