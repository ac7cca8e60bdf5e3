/* Reads and writes whole files. The functions that return an int return 0 or an errno. */
#pragma once

#include "base/span.h"

/* Appends a file's bytes to `content`, up to 2 GiB. It can also read pipes and files in /proc. */
int file_read(const char *path, struct text *content);
/* Like file_read, for a path that someone else chose and that might name a pipe or a device.
 * Anything but a regular file gives ENOEXEC, or EISDIR for a directory. */
int file_read_regular(const char *path, struct text *content);
/* Checks that a path names a regular file. The errors are those of file_read_regular. */
int file_check_regular(const char *path);

struct write_options {
    bool may_replace; /* if false, an existing file gives EEXIST */
    /* The exact permissions, whatever the umask. With 0, a replaced file keeps its permissions, and
     * a new one gets the default. */
    unsigned mode;
};

/* Writes a file atomically, by renaming a temporary file in the same directory. */
int file_write(const char *path, struct span content, struct write_options options);
/* Checks that file_write could replace or create the file now. It leaves nothing behind. */
int file_check_replaceable(const char *path);

/* Makes a directory and its parents, where they are missing. New ones get exactly `mode`, or with 0
 * the default. */
int directory_make(const char *directory, unsigned mode);

/* Appends the directory part of a path, or "." if it has none. */
void path_add_directory(struct text *directory, const char *path);
