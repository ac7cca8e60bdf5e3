/* JIT-compiled methods. The registry is their only index: it holds their names too. */
#pragma once

#include "clr/com.h"
#include "settings.h"

/* The top bits of a cookie tell the agent's registrations from those of other JITs. */
#define COOKIE_KIND_MASK (UINT64_C(0xffff) << 48)
#define COOKIE_METHOD (UINT64_C(0xc14a) << 48)
#define COOKIE_IMAGE (UINT64_C(0xc14b) << 48)

/* Registers each version of a method's code that is not registered yet. rejit is 0, unless another
 * profiler has rewritten the method. */
void methods_add_versions(clr_id function, clr_id rejit, const struct settings *settings);
/* For a DynamicMethod or an IL stub. */
void methods_add_dynamic(clr_id function, const struct settings *settings);
void methods_remove_dynamic(clr_id function);
/* Removes every method that starts in a range. */
void methods_remove(uint64_t start, uint64_t size);
