/* Registering JIT-compiled methods with the library. Its registry is their only index, and it holds
 * their names too. */
#pragma once

#include "agent/runtimes/clr/com.h"

/* Registers each version of a method's code that is not registered yet. rejit is 0, unless another
 * profiler has rewritten the method. */
void methods_add_versions(struct clr *clr, clr_id function, clr_id rejit);
/* These two are for a DynamicMethod or an IL stub, which has only one version. */
void methods_add_dynamic(struct clr *clr, clr_id function);
void methods_remove_dynamic(struct clr *clr, clr_id function);
/* Removes every method that starts in a range. */
void methods_remove(struct clr *clr, uint64_t start, uint64_t size);
