/* The registry's writers. */
#pragma once

#include <jitunwind.h>

int register_method(const struct jitunwind_method *method);
int register_table(const struct jitunwind_table *table);
int register_remove(const void *code);
int register_repair_hook(jitunwind_repair_hook *function, void *argument);

/* Held across fork, so that the child gets a whole registry. */
void register_lock(void);
void register_unlock(void);
