/* Holding a contestant's walk against the shadow stack. */
#pragma once

#include "shadow.h"
#include "unwinder.h"

enum verdict {
    RIGHT = 'r',
    INCOMPLETE = 'i', /* a true beginning, which does not claim to be the whole */
    WRONG = 'w',
    CRASHED = 'c', /* or hung */
    NOT_ASKED = '-',
};

struct contestant {
    const struct unwinder *unwinder;
    bool has_hung; /* it may hold a lock now, so it is not asked again */
};

/* From then on a contestant's fault is caught. */
void verdict_start(void);

/* The worse of two walks: the first may be the first ever at this instruction.
 * Sets frame to the number of frames that were right. */
enum verdict verdict_of(struct contestant *contestant, const struct shadow *shadow,
                        ucontext_t *context, int *frame);
