/* A process's variables, as in /proc/PID/environ: each NAME=VALUE ends with a zero byte. */
#pragma once

#include "base/text.h"

/* NULL if it is not set. */
const char *environment_get(const struct text *environment, const char *name);
/* In the form of `environ`, pointing into the text. The caller frees it. */
char **environment_list(const struct text *environment);
