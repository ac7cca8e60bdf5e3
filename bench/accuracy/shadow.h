/* The truth: a stack of the calls that were seen and have not returned. */
#pragma once

#include "instructions.h"

struct shadow {
    int depth;
    struct moment *frames; /* where each caller resumes, outermost first */
};

enum transfer { WENT_ON, CALLED, RETURNED, RESTORED_CONTEXT, SWITCHED_STACKS };

/* The stack in use. A program with fibers has others, which wait. */
extern struct shadow shadow;

/* Starts afresh in the outermost function that is to be judged. */
void shadow_start(const ucontext_t *context);
/* After one instruction. */
enum transfer shadow_follow(struct moment before, const ucontext_t *context);
void shadow_enter_handler(const ucontext_t *context, const ucontext_t *interrupted);

/* Frame 0 is the one that is running, and frame shadow.depth the outermost. */
static inline uintptr_t shadow_pc(uintptr_t running, int frame)
{
    return frame ? shadow.frames[shadow.depth - frame].pc : running;
}
