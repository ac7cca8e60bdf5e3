/* Writes the merged profiles of `record` and `attach` to the user's files. These functions report
 * their errors on stderr. */
#pragma once

#include "cli/collect/merged.h"
#include "cli/support/options.h"

struct delivery {
    const struct options *options;
    unsigned kinds;
    struct text checkpoint; /* the checkpoint's path, which is expanded like an --output */
    int64_t next_checkpoint;
};

/* Returns false unless every file could be written now. Call it before profiling, so that a bad
 * path does not waste the run. */
bool delivery_start(struct delivery *delivery, const struct options *options, unsigned kinds);
/* Saves the profile so far as a pprof beside the first output, in case the command itself is
 * killed. It does so once a second, or less often if saving is slow. It ignores errors. */
void delivery_checkpoint(struct delivery *delivery, struct merged *merged);
/* Writes the files, prints the summary on stderr, and removes the checkpoint. If the program failed
 * or there are no samples, an existing file is kept, and the new one gets a numbered name. If a
 * file cannot be written, the profile is saved as a pprof in the temporary directory. */
bool delivery_finish(struct delivery *delivery, const struct window *window, bool has_failed);
void delivery_free(struct delivery *delivery);
