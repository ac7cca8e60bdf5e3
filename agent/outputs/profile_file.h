/* Writing a profile to a file, whole or not at all. `reported` points to the last errno that was
 * logged, and starts as 0, so that a lasting failure is logged once. */
#pragma once

#include "profile/model/profile.h"

/* Adds a path as an absolute one, since the application may change its working directory. */
void output_add_absolute(struct text *path, const char *given);
/* Says now, and not only at exit, if the file could not be written. */
void output_check(int *reported, const struct text *path);

enum output_result { OUTPUT_WRITTEN, OUTPUT_FAILED, OUTPUT_TAKEN };

/* Writes in the format that the file extension selects. The name is taken if something is there
 * already and may not be replaced. A replacement keeps the old file's mode. */
enum output_result output_write(int *reported, const struct text *path,
                                const struct profile *profile, bool may_replace);
