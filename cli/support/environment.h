/* Reads a list of environment variables in the form of /proc/PID/environ, where each NAME=VALUE is
 * followed by a zero byte. */
#pragma once

#include "base/text.h"

/* Returns a variable's value, or NULL if it is not set. */
const char *environment_get(const struct text *environment, const char *name);
/* Returns an array like `environ` that points into the text, or NULL. The caller frees the
 * array. */
char **environment_list(const struct text *environment);
