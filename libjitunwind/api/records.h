/* Builds the registry's records from validated input. Both functions return NULL if there is no
 * memory. A record is a single block, which is released with free. Not signal-safe. */
#pragma once

#include "registry/registry.h"

struct record *record_of_method(const struct jitunwind_method *method,
                                const struct function *function);
struct record *record_of_table(const struct jitunwind_table *table);
