/* Unregistering the methods of an assembly that is unloaded. No callback announces their end. So
 * each method is noted under the collectible modules that it needs, and is removed with the first
 * of them to be unloaded. */
#pragma once

#include "agent/runtimes/clr/code_header.h"
#include "agent/runtimes/clr/com.h"

#include <pthread.h>
#include <stdatomic.h>

struct collectibles {
    pthread_mutex_t lock;
    struct collectible_module *modules;
    atomic_bool has_modules;
    atomic_bool is_layout_known; /* that of a method and its class */
};

void collectible_add_module(struct clr *clr, clr_id module);
/* These two may be called for any module and any method. A stub has no metadata, so its module must
 * be given. */
void collectible_remove_module(struct clr *clr, clr_id module);
void collectible_note_method(struct clr *clr, const struct compiled *method, uint64_t cookie,
                             clr_id stub_module);

typedef void module_visitor(struct clr *clr, clr_id module, void *argument);
/* Visits the modules that a method needs: its own, and those of its and its class's type arguments.
 * It reads nothing from the modules themselves. */
void collectible_visit_modules(struct clr *clr, clr_id function, module_visitor *visit,
                               void *argument);
