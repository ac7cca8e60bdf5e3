#pragma once

#include "profile/formats/pprof_reader.h"

#include <stdio.h>

#define INCOMPLETE_PREFIX "[incomplete: "
#define UNSAMPLED_PREFIX "[unsampled: "

/* The total, the hottest methods, the processes, the comments and the share of complete stacks.
 * Only the agent marks incomplete ones, so another profiler's file gets no such claim. Each comment
 * is terminated. */
void summary_print(FILE *stream, const struct profile *profile, const struct text *comments,
                   unsigned most_rows, bool is_from_agent);
