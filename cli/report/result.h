/* Saves the profile files that the user names. These functions report their errors on stderr. */
#pragma once

#include "profile/formats/pprof_reader.h"

#define DEFAULT_OUTPUT "jitunwind.pb.gz"

/* A profile, and how to write it. Only `profile` is required. */
struct result {
    const struct profile *profile;
    const struct profile *base; /* to compare it with, already scaled; only a page can show that */
    const char *note;           /* a sentence about the base's scale */
    const char *root_label;     /* the label to group stacks by, in a format that has no labels */
    const struct merge *merge;  /* from which the profile was selected */
};

/* Checks that the file extension names a format, and that the file can be written. Call it before
 * profiling. */
bool result_check(const char *path);

/* Writes a file atomically, in the format that its extension selects. Only an HTML page takes
 * several profiles, up to PROFILE_KINDS. */
bool result_write(const char *path, const struct profile *const *profiles, size_t count);
/* Writes several profiles to one page, or else each to a file that has its type in the name: in
 * place of "%t", or before the extension. */
bool result_write_each(const char *output, const struct result *results, size_t count);
/* Adds the name of each file that result_write_each would write to one of `paths`, and returns how
 * many there are. */
size_t result_paths(const char *output, const struct result *results, size_t count,
                    struct text *paths);
/* Adds the name of one type's file: the type replaces %t, or else goes before the extension. */
void result_add_path_for_type(struct text *path, const char *output, const char *type);
