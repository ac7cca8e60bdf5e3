/* Compiles the regular expressions of --focus and --ignore. People write them as for pprof or .NET,
 * and the C library reads several of those forms as something else, without an error. */
#pragma once

#include "base/text.h"

#include <regex.h>

/* If this returns false, it has appended the reason to `error`. Otherwise the caller must call
 * regfree. */
bool pattern_compile(regex_t *regex, const char *pattern, struct text *error);
