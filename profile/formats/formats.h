/* Each format adds a whole file's bytes to a text, whose `failed` says whether memory ran out. */
#pragma once

#include "profile/model/profile.h"

typedef void format_writer(const struct profile *profile, struct text *file);

struct format {
    const char *ending; /* of a file's name */
    format_writer *write;
};

/* The first is pprof. The last has no ending. */
extern const struct format formats[];

/* NULL if the name has none of the endings, in either case. */
const struct format *format_of(const char *path);

/* Puts text, as from printf, before the ending of a path that has one of a format's. */
__attribute__((format(printf, 2, 3))) void format_insert_suffix(struct text *path,
                                                                const char *suffix, ...);

/* Compressed with gzip. */
format_writer format_pprof;
/* A line for each stack: its frames from the root, between semicolons, then its value. */
format_writer format_folded;
/* JSON for speedscope, with the type's last value. */
format_writer format_speedscope;
/* A page with a flame graph of that value, which needs no other file. */
format_writer format_html;
/* The same for several profiles, between which the page switches. */
void format_html_of_several(const struct profile *const *profiles, size_t count, struct text *file);
