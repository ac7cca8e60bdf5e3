#include "profile/model/limits.h"

#include <inttypes.h>
#include <stdatomic.h>

static _Atomic uint64_t counts[LIMIT_COUNT]; /* relaxed, since they order no other memory */

void limits_count(enum limit limit, uint64_t amount)
{
    atomic_fetch_add_explicit(&counts[limit], amount, memory_order_relaxed);
}

uint64_t limits_total(enum limit limit)
{
    return atomic_load_explicit(&counts[limit], memory_order_relaxed);
}

bool limits_describe(enum limit limit, struct text *text)
{
    static const char *const things[] = {
        [LIMIT_DEPTH] = "samples were too deep",
        [LIMIT_BACKLOG] = "samples were left for others to stand for",
        [LIMIT_QUEUE] = "samples found the queue full",
        [LIMIT_PROFILE] = "samples found the profile full",
        [LIMIT_METHODS] = "methods were not registered",
        [LIMIT_NAME] = "names were cut short",
        [LIMIT_LABELS] = "labels were cut or left out",
        [LIMIT_UNSENT] = "profiles were not delivered",
        [LIMIT_PAUSES] = "GC pauses were left out",
    };
    uint64_t count = limits_total(limit);
    if (count > 0)
        text_format(text, "limit: %" PRIu64 " %s", count, things[limit]);
    return count > 0;
}
