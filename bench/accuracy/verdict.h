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

enum { DEEPEST = 1024 }; /* of a deeper stack, these innermost frames are judged */

struct answer {
    int depth;
    bool has_claim; /* the contestant says whether a stack is complete */
    bool is_complete;
    void *pcs[DEEPEST];
};

struct contestant {
    const struct unwinder *unwinder;
    bool has_hung; /* it may hold a lock now, so it is not asked again */
};

/* The worse of two walks, since the first may be the first ever at this instruction. */
enum verdict verdict_ask(struct contestant *contestant, ucontext_t *context, struct answer *answer);
/* For a stepper's on_fault. */
void verdict_escape(bool is_hung);

/* Judges an answer from a frame of its own on, which should be the shadow's first_true. Sets frame
 * to the answer's first one that is not right. */
enum verdict verdict_of(const struct answer *answer, int *frame, uintptr_t running, int first_true);
