/* The file formats in which a profile can be written. A file's extension selects its format. Each
 * writer appends a whole file to a text, whose `failed` says whether memory ran out. */
#pragma once

#include "profile/model/profile.h"

typedef void format_writer(const struct profile *profile, struct text *file);

struct format {
    const char *extension; /* with its leading dot */
    format_writer *write;
    bool has_processes; /* it tells processes apart by itself, and needs no frame for each */
};

/* The first format is pprof, the default. An entry with a NULL extension ends the table. */
extern const struct format formats[];

/* Returns the format for a path's extension, ignoring case, or NULL if there is none. */
const struct format *format_of(const char *path);

/* Inserts printf-style text before a path's extension. It does nothing to a path whose extension is
 * not a format's. */
__attribute__((format(printf, 2, 3))) void format_insert_suffix(struct text *path,
                                                                const char *suffix, ...);

/* Writes pprof, compressed with gzip. */
format_writer format_pprof;
/* Writes a line for each stack: its frames from the root, separated by semicolons, then its
 * value. */
format_writer format_folded;
/* Appends a frame's name. The format has no escapes, so characters that would end a frame or a line
 * are replaced. */
void format_add_folded_name(struct text *file, const char *name);
/* Writes a row for each sample. */
format_writer format_csv;
/* Writes the Firefox Profiler's JSON, compressed with gzip, with the last of the type's values. */
format_writer format_firefox;
/* Writes speedscope's JSON, a profile for each thread, with the last of the type's values as the
 * weight. */
format_writer format_speedscope;
/* Writes a self-contained page with a flame graph of that same value. */
format_writer format_html;
