/* Whole files. The functions that return an int return 0 or an errno. */
#pragma once

#include "command/base/span.h"

/* Adds a file's bytes to content. It reads pipes and /proc too, up to 2 GiB. */
int file_read(const char *path, struct text *content);
/* The same, for a path that someone else chose: anything but a regular file is ENOEXEC or EISDIR.
 */
int file_read_regular(const char *path, struct text *content);
/* The mode of the file that is there, or else the usual one for a new file. */
unsigned file_mode_for(const char *path);
/* Writes a file whole or not at all, with this mode whatever the umask. */
int file_replace(const char *path, struct span content, unsigned mode);
/* Whether that could be done now. It leaves nothing behind. */
int file_check_replaceable(const char *path);

/* TMPDIR, or /tmp. */
const char *temporary_folder(void);
/* Adds the folder that holds a path, which may be ".". */
void path_add_folder(struct text *folder, const char *path);
/* Adds the file that execvp would run. */
int path_add_program(struct text *path, const char *name);
