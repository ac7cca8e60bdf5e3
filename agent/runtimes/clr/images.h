/* Registering the precompiled code of modules as they load. No callback gives a ReadyToRun method's
 * code, so each image is registered as one table. */
#pragma once

#include "agent/runtimes/clr/com.h"
#include "base/intern.h"

#include <pthread.h>

/* The composite images that have been looked for, by name. */
struct composites {
    pthread_mutex_t lock;
    struct intern_table names;
};

void images_add(struct clr *clr, clr_id module);
void images_remove(struct clr *clr, clr_id module);
