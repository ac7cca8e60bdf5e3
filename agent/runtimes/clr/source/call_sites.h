/* Checks a frame's inlined methods against their IL.
 *
 * The JIT gives no mapping to the rest of a statement after an inlined call. In
 * Sort(items.Slice(n)), the mapping of Slice therefore runs on over the call of Sort. So where the
 * method that a frame called is known, an inlined method is its caller only if its IL has such a
 * call. */
#pragma once

#include "agent/runtimes/clr/com.h"
#include "agent/runtimes/clr/source/debug_info.h"

/* Drops the innermost inlined methods that cannot have called this one. */
void call_sites_check(struct clr *clr, struct il_stack *stack, clr_id callee);
/* Where the IL offset of an inlined call is not known, and the caller has only one such call, takes
 * the offset of that. */
void call_sites_complete(struct clr *clr, struct il_stack *stack);
