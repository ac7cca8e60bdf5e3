/* Prints a profile's summary as text. */
#pragma once

#include "profile/formats/pprof_reader.h"

#include <stdio.h>

#define INCOMPLETE_PREFIX "[incomplete: "
#define UNSAMPLED_PREFIX "[unsampled: "

/* Prints the total, the hottest methods, the processes, the comments and the share of complete
 * stacks. Only our agent marks incomplete stacks, so that share is left out for a profile that may
 * be another profiler's. Each comment is followed by a zero byte. */
void summary_print(FILE *stream, const struct profile *profile, const struct text *comments,
                   unsigned most_rows, bool is_from_agent);
