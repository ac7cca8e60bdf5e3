/* Whole files. The functions that return an int return 0 or an errno. */
#pragma once

#include "base/span.h"

/* Adds a file's bytes to content. It reads pipes and /proc too, up to 2 GiB. */
int file_read(const char *path, struct text *content);
/* The same, for a path that someone else chose: anything but a regular file is ENOEXEC or EISDIR.
 */
int file_read_regular(const char *path, struct text *content);
/* Checks that a path names a regular file, with the same errors. */
int file_check_regular(const char *path);

struct write_options {
    bool may_replace; /* otherwise a name that is taken gives EEXIST */
    unsigned mode;    /* whatever the umask; 0 keeps the old file's mode, or gives the usual one */
};

/* Writes a file whole or not at all, through a temporary file beside it. */
int file_write(const char *path, struct span content, struct write_options options);
/* Whether that could be done now. It leaves nothing behind. */
int file_check_replaceable(const char *path);

/* Adds the folder that holds a path, which may be ".". */
void path_add_folder(struct text *folder, const char *path);
