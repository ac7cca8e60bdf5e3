/* Reads folded stacks, the input format of Brendan Gregg's flamegraph.pl, into the profile model.
 * Each line has a stack's frames from the root, separated by semicolons, and then a count. */
#pragma once

#include "profile/formats/pprof_reader.h"

/* Whether the first bytes of a file are text, which those of the binary formats never are. */
bool folded_is_text(struct span start);

/* Reads text in UTF-8, or in UTF-16 with a byte order mark. The profile's type is "samples". On
 * failure, `error` says why. The caller must call saved_free in either case. */
bool folded_parse(struct span file, struct saved_profile *saved);
