/* Each adds a whole file's bytes to a text, whose `failed` says whether memory ran out. */
#pragma once

#include "profile/profile.h"
#include "util/text.h"

/* Compressed with gzip. */
void format_pprof(struct profile *profile, struct text *file);
/* A line for each stack: its frames from the root, between semicolons, then its samples. */
void format_folded(const struct profile *profile, struct text *file);
