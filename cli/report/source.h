/* Finds and reads the source file that a profile names. */
#pragma once

#include "base/text.h"
#include "base/vector.h"

struct source {
    struct text path;   /* where it was found, or else as the profile names it */
    const char *remark; /* what to print after the path, if the file is missing or has changed */
    struct text content;
    struct VECTOR(const char *) lines; /* these point into `content`; empty if it was not found */
};

/* The program may have been built elsewhere, so this also tries each shorter end of the path in the
 * current directory. `profile_start` is in nanoseconds since the Unix epoch, or 0. */
void source_read(struct source *source, const char *path, int64_t profile_start);
/* Appends a line, counted from 1, with spaces for its tabs. A missing line is empty. */
void source_add_line(struct text *text, const struct source *source, size_t number);
void source_free(struct source *source);
