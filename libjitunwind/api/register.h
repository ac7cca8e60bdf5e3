/* The registry's writers, which implement jitunwind_register and its relatives. One mutex
 * serialises them. Not signal-safe. */
#pragma once

#include <jitunwind.h>

int register_method(const struct jitunwind_method *method);
int register_table(const struct jitunwind_table *table);
int register_remove(const void *code);
int register_repair_hook(jitunwind_repair_hook *function, void *argument);

/* The writers' lock. It is also held across fork, so that the child gets a consistent registry. */
void register_lock(void);
void register_unlock(void);
