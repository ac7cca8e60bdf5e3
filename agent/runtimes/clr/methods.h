/* JIT-compiled methods. The registry is their only index: it holds their names too. */
#pragma once

#include "agent/runtimes/clr/com.h"
#include "agent/settings/settings.h"

/* Registers each version of a method's code that is not registered yet. rejit is 0, unless another
 * profiler has rewritten the method. */
void methods_add_versions(clr_id function, clr_id rejit, const struct settings *settings);
/* For a DynamicMethod or an IL stub. */
void methods_add_dynamic(clr_id function, const struct settings *settings);
void methods_remove_dynamic(clr_id function);
/* Removes every method that starts in a range. */
void methods_remove(uint64_t start, uint64_t size);
