/* Implements jitunwind_check. It allocates memory, so it is not signal-safe. */
#pragma once

#include <jitunwind.h>

int check_method(const struct jitunwind_rule_query *query, struct jitunwind_finding *findings);
