/* From raw samples to named stacks. For the worker alone, and one catalog at a time. */
#pragma once

#include "profile/catalog.h"
#include "sampling/samples.h"

/* With a type at one end, and a kind of thread and a reason for ending at the other. */
enum { DEEPEST_NAMED = DEEPEST_STACK + 3 };

/* Returns the depth, which is 0 if the catalog refused a name. */
size_t stacks_name(struct catalog *catalog, const struct sample *sample,
                   uint32_t locations[DEEPEST_NAMED]);
/* Whether few of the frames that have been named were seen since the last call. */
bool stacks_are_mostly_unused(void);
/* Before another catalog is used. */
void stacks_forget(void);
