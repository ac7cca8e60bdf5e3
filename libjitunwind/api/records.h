/* Making the registry's records, from what has been validated. Both return NULL if there is no
 * memory. A record is one block, for free. */
#pragma once

#include "registry/registry.h"

struct record *record_of_method(const struct jitunwind_method *method,
                                const struct function *function);
struct record *record_of_table(const struct jitunwind_table *table);
