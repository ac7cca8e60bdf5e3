/* Handles a cache miss: derives the rule on a scratch stack, and caches it. */
#pragma once

#include "walk/step.h"

/* Fills in the cursor's site. Returns STEPPED, even if there is no rule, or else JITUNWIND_END_BUSY
 * or JITUNWIND_END_OVER_BUDGET. */
int miss_serve(struct cursor *cursor, const struct site_request *request, enum site_status status);

/* Returns the distance from SP to the CFA at the cursor, by analysis alone, or -1. The result is
 * not cached. */
int32_t miss_frame_size(struct cursor *cursor);
