/* Names of registered code. A sample may be named after its method has been unloaded, so the
 * names of such methods are kept until the samples that were waiting have been named. */
#pragma once

#include "util/text.h"

#include <jitunwind.h>

/* As jitunwind_lookup, but it waits its turn. */
bool registered_look_up(uint64_t address, struct jitunwind_code *code);
/* Adds the name of the code at an address, which must have this cookie unless that is NULL. */
bool registered_add_name(struct text *name, uint64_t address, const uint64_t *cookie);

/* Off at first: nothing is kept unless a worker will forget it. */
void registered_keep_names(bool keep);
/* Before the code at an address is unregistered. */
void registered_keep_name(uint64_t address, uint64_t cookie);
/* After each draining of the queue. */
void registered_forget_names(void);
