/* A bounded cache of the names and tokens of the methods that have been in samples. */
#pragma once

#include "agent/runtimes/clr/com.h"

struct known_method {
    clr_id function;
    clr_id module;
    uint32_t token;
    uint32_t stable_name; /* where that starts in `names`, or 0 if the method has only one name */
    char *names;
};

/* Start from {0}. */
struct known_methods {
    struct known_method *entries;
};

/* The result is valid until the next call. It is NULL for a method that has no metadata. */
const struct known_method *known_methods_find(struct clr *clr, struct known_methods *methods,
                                              clr_id function);
void known_methods_free(struct known_methods *methods);
