/* Each format adds a whole file's bytes to a text, whose `failed` says whether memory ran out. */
#pragma once

#include "profile/profile.h"

typedef void format_writer(const struct profile *profile, struct text *file);

struct format {
    const char *ending; /* of a file's name */
    format_writer *write;
};

/* The first is pprof. The last has no ending. */
extern const struct format formats[];

/* NULL if the name has none of the endings, in either case. */
const struct format *format_of(const char *path);

/* Compressed with gzip. */
format_writer format_pprof;
/* A line for each stack: its frames from the root, between semicolons, then its value. */
format_writer format_folded;
/* JSON for speedscope, with the type's last value. */
format_writer format_speedscope;
/* A page with a flame graph of that value, which needs no other file. */
format_writer format_html;
