/* Counts how often each limit was reached in this process, so that a profile can report it. */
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
    LIMIT_PAUSES,
    LIMIT_COUNT
};

void limits_count(enum limit limit, uint64_t amount);
uint64_t limits_total(enum limit limit);
/* If the limit was reached, appends a sentence about it and returns true. */
bool limits_describe(enum limit limit, struct text *text);
