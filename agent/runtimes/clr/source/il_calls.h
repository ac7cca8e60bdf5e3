/* Finds where a method's IL calls another method. The source is ECMA-335, partitions II.25.4 and
 * III. */
#pragma once

#include "base/assembly_tables.h"

struct il_callee {
    const char *name;
    uint32_t token; /* if it is in the caller's module, and otherwise 0 */
};

struct il_calls {
    uint32_t count;  /* of the calls that may be of the callee, by their token or name */
    uint32_t offset; /* of the last of those */
    bool has_others; /* there are calls that could reach any method, such as through a delegate */
};

/* `body` starts with the method's header. */
struct il_calls il_calls_find(struct span body, const struct assembly_tables *assembly,
                              struct il_callee callee);
