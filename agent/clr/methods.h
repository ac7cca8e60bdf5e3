/* JIT-compiled methods. The registry is their only index: it holds their names too. */
#pragma once

#include "clr/event.h"
#include "settings.h"

/* The top bits of a cookie tell the agent's registrations from those of other JITs. */
#define COOKIE_KIND_MASK (UINT64_C(0xffff) << 48)
#define COOKIE_METHOD (UINT64_C(0xc14a) << 48)
#define COOKIE_IMAGE (UINT64_C(0xc14b) << 48)

void methods_add(const struct method_event *event, const struct settings *settings);
/* Removes every method that starts in a range. */
void methods_remove(uint64_t start, uint64_t size);
