/* Reads the files, directories and standard input that the user names, in any format that can be
 * read, and merges the profiles of each type. Errors are reported on stderr. */
#pragma once

#include "profile/queries/merge.h"

#include <sys/types.h>

#define STANDARD_INPUT "-"

struct file_identity {
    dev_t device;
    ino_t inode;
};

/* To start, set the first two members and zero the rest. The struct must not be moved. */
struct inputs {
    struct catalog *catalog;
    const char *value; /* the sample type to read, or NULL for each file's default */

    struct VECTOR(struct file_identity) files;
    struct merge merges[PROFILE_KINDS];
    struct text comments[PROFILE_KINDS]; /* the distinct ones, each followed by a zero byte */
    size_t count;
    bool has_addresses_only; /* a file was in a format that has no names */
};

/* Returns false unless it read at least one profile, and had no error. */
bool inputs_read(struct inputs *inputs, const char *const *paths, size_t count);
/* Whether a path leads to a file that was read. */
bool inputs_include(const struct inputs *inputs, const char *path);
void inputs_free(struct inputs *inputs);
