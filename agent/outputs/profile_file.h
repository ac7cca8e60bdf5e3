/* A profile's file, written whole or not at all. A failure is reported when it begins. */
#pragma once

#include "profile/model/profile.h"

/* Adds a path made absolute, since the application may change its folder. */
void output_add_absolute(struct text *path, const char *given);
/* Says now, rather than at exit, if the file could not be written. */
void output_check(const struct text *path);

enum output_result { OUTPUT_WRITTEN, OUTPUT_FAILED, OUTPUT_TAKEN };

/* Writes in the format that the path's ending names. The name is taken if something is there
 * already and may not be replaced. A replacement keeps the old file's mode. */
enum output_result output_write(const struct text *path, const struct profile *profile,
                                bool may_replace);
