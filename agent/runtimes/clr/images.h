/* Registering the precompiled code of modules as they load. No callback gives a ReadyToRun method's
 * code, so each image is registered as one table. */
#pragma once

#include "agent/runtimes/clr/com.h"
#include "base/intern.h"
#include "base/text.h"

#include <jitunwind.h>
#include <pthread.h>

/* The composite images that have been looked for, by name. An entry's value is the image's base, or
 * 0. */
struct composites {
    pthread_mutex_t lock;
    struct intern_table names;
};

struct module_image {
    uint64_t base;
    bool is_flat; /* it lies in memory as it does in its file */
    bool is_collectible;
    struct text path;
};

/* Returns false if a module has no image. The caller frees the path in any case. */
bool images_describe(struct clr *clr, clr_id module, struct module_image *image);

void images_add(struct clr *clr, clr_id module);
void images_remove(struct clr *clr, clr_id module);

/* For a registered image that has code of a module's method, these return where the image starts,
 * and where the method's body does. They return 0 if that cannot be told. */
uint64_t images_base(struct clr *clr, clr_id module, const struct jitunwind_code *image);
uint64_t images_method_start(struct clr *clr, clr_id method, const struct jitunwind_code *image);
