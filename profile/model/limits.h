/* How often each limit was reached, for the profile to say. */
#pragma once

#include "base/text.h"

enum limit {
    LIMIT_DEPTH,
    LIMIT_BACKLOG,
    LIMIT_QUEUE,
    LIMIT_PROFILE,
    LIMIT_METHODS,
    LIMIT_NAME,
    LIMIT_LABELS,
    LIMIT_UNSENT,
    LIMIT_COUNT
};

void limits_count(enum limit limit, uint64_t amount);
uint64_t limits_total(enum limit limit);
/* Adds a sentence and returns true, if it was reached. */
bool limits_describe(enum limit limit, struct text *text);
