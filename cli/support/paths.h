/* Where the command looks for programs and keeps temporary files. */
#pragma once

#include "base/text.h"

/* TMPDIR, or /tmp. */
const char *temporary_folder(void);
/* Adds the file that execvp would run. Returns 0 or an errno. */
int path_add_program(struct text *path, const char *name);
