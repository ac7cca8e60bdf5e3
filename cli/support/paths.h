/* Where the command looks for programs and keeps temporary files. */
#pragma once

#include "base/text.h"

/* Returns TMPDIR, or /tmp if that is not set. */
const char *temporary_directory(void);
/* Appends the path of the file that execvp would run. Returns 0 or an errno. */
int path_add_program(struct text *path, const char *name);
