/* What a walk does when the cache has no answer. */
#pragma once

#include "walk/step.h"

/* Fills in the cursor's site. Returns STEPPED, even if there is no rule, or else JITUNWIND_END_BUSY
 * or JITUNWIND_END_OVER_BUDGET. */
int miss_serve(struct cursor *cursor, const struct site_request *request, enum site_status status);

/* From SP to the CFA at the cursor, by the code alone, or -1. It is not cached. */
int32_t miss_frame_size(struct cursor *cursor);
