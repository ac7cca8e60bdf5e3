/* Prints a profile's summary as text. */
#pragma once

#include "cli/report/table.h"
#include "profile/formats/pprof_reader.h"

#define INCOMPLETE_PREFIX "[incomplete: "
#define UNSAMPLED_PREFIX "[unsampled: "

/* Prints the total, the hottest methods, the processes and the closing lines. */
void summary_print(FILE *stream, const struct profile *profile, const struct text *comments,
                   unsigned most_rows, bool is_from_agent);

/* The rest are the summary's parts. */

/* Prints a line such as "cpu: 3.00 s, over 10.00 s". The length is in nanoseconds, or 0. */
void summary_print_total(FILE *stream, const char *title, const struct profile *profile,
                         double total, double length);
/* Prints the hottest methods, and the application's where the type calls for that. It sets idle
 * threads apart. */
void summary_print_methods(const struct view *view);
/* Prints nothing if the profile does not tell processes apart. */
void summary_print_processes(const struct view *view);
/* Prints the GC pauses, the comments, each of which is followed by a zero byte, and the share of
 * complete stacks. Only our agent marks incomplete stacks, so that share is left out for a profile
 * that may be another profiler's. */
void summary_print_closing(FILE *stream, const struct profile *profile, const struct text *comments,
                           bool is_from_agent);
