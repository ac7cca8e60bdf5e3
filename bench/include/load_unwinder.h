/* Loads a contestant from its shared library, or ends the process if that fails. */
#pragma once

#include "unwinder.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

static inline const struct unwinder *load_unwinder(const char *path)
{
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    const struct unwinder *loaded = library ? dlsym(library, "unwinder") : NULL;
    if (!loaded) {
        (void)fprintf(stderr, "cannot load an unwinder: %s\n", dlerror());
        exit(EXIT_FAILURE);
    }
    return loaded;
}
