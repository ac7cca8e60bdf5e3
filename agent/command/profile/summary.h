#pragma once

#include "command/profile/saved.h"

#include <stdio.h>

/* The total, the hottest methods, the profile's comments and the share of complete stacks. Only the
 * agent marks incomplete ones, so another profiler's file gets no such claim. */
void summary_print(FILE *stream, const struct saved_profile *saved, unsigned most_methods,
                   bool is_from_agent);
