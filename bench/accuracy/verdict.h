/* Compares a contestant's walk with the shadow stack. */
#pragma once

#include "shadow.h"
#include "unwinder.h"

enum verdict {
    RIGHT = 'r',
    INCOMPLETE = 'i', /* correct so far, and not claimed to be complete */
    WRONG = 'w',
    CRASHED = 'c', /* or hung */
    NOT_ASKED = '-',
};

enum { DEEPEST = 1024 }; /* only this many innermost frames are judged */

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

/* Makes the contestant walk twice, and returns the worse verdict. The first walk may be the first
 * ever at this instruction, and the second then tests what the contestant cached. */
enum verdict verdict_ask(struct contestant *contestant, ucontext_t *context, struct answer *answer);
/* Abandons the current contestant's walk, which then counts as CRASHED. This is the stepper's
 * on_fault callback. */
void verdict_escape(bool is_hung);

/* Compares the answer's frames, starting at *frame, with the shadow stack's, starting at
 * first_true. `running` is the true PC. Sets *frame to the index of the answer's first frame that
 * is not right. */
enum verdict verdict_of(const struct answer *answer, int *frame, uintptr_t running, int first_true);
