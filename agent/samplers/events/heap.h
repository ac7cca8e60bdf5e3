/* The live heap: sampled allocations whose objects have outlived a collection. For the worker
 * alone. */
#pragma once

#include "agent/session/queue.h"
#include "profile/model/window.h"

/* Takes over the sample's handle. */
void heap_track(struct window *window, const struct sample *sample, const struct stack *stack);
/* Forgets the objects that have died, if there has been a collection since the last call. */
void heap_sweep(void);
void heap_add_live(struct window *window);
/* Before the old catalog goes. */
void heap_move_stacks(struct catalog *catalog, const struct catalog *old);
void heap_forget_all(void);
