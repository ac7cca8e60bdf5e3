/* The truth: a stack of the calls that were seen and have not returned. */
#pragma once

#include "instructions.h"

enum { DEEPEST = 256 };

struct shadow {
    int depth;
    struct moment frames[DEEPEST]; /* where each caller resumes, outermost first */
};

enum transfer { WENT_ON, CALLED, RETURNED, RESTORED_CONTEXT };

void shadow_push(struct shadow *shadow, uintptr_t pc, uintptr_t sp);
void shadow_enter_handler(struct shadow *shadow, const ucontext_t *context);
/* After one instruction. */
enum transfer shadow_follow(struct shadow *shadow, struct moment before, const ucontext_t *context);
