/* The shadow stack, which is the benchmark's ground truth: the calls that the stepper has seen and
 * that have not returned yet. It uses no unwind data. */
#pragma once

#include "instructions.h"

struct shadow {
    int depth;
    struct moment *frames; /* where each caller resumes, outermost first */
};

enum transfer { WENT_ON, CALLED, RETURNED, RESTORED_CONTEXT, SWITCHED_STACKS };

/* The current stack. If the program has fibers, shadow.c also keeps the suspended ones' stacks. */
extern struct shadow shadow;

/* Empties the shadow stack. The context is in the outermost function that is to be judged. */
void shadow_start(const ucontext_t *context);
/* Updates the shadow stack after one instruction has run, and returns what that instruction did. */
enum transfer shadow_follow(struct moment before, const ucontext_t *context);
void shadow_enter_handler(const ucontext_t *context, const ucontext_t *interrupted);

/* Returns the true address of a frame. Frame 0 is the running one, whose PC is given, and frame
 * shadow.depth is the outermost. */
static inline uintptr_t shadow_pc(uintptr_t running, int frame)
{
    return frame ? shadow.frames[shadow.depth - frame].pc : running;
}
