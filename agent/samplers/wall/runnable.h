/* The stack of a thread that is waiting for a CPU. For the worker alone.
 *
 * The kernel shows no registers for such a thread, and a signal could interrupt the system call
 * that it has just been woken from. Its next CPU sample is no guide either: a pool's thread waits
 * most where it yields, and computes least there. But its stack stands still. So the stacks of
 * recent samples, of any thread, are remembered with their landmarks, and the thread is taken to be
 * in the calls whose return addresses are in place on its own stack. */
#pragma once

#include "agent/samplers/stacks/landmarks.h"

enum { MOST_KNOWN_STACKS = 256 };

/* Start from {0}. */
struct runnable {
    struct known_stack *all[MOST_KNOWN_STACKS];
    uint64_t uses;
    /* A copy of the outer part of a stack, which is read only as far as it is needed. */
    struct stack_copy {
        uint64_t top;
        size_t size;
        uint64_t words[LANDMARK_REACH]; /* it fills from the end */
    } copy;
};

/* Remembers a stack that has landmarks, or counts one more sighting of it. */
void runnable_remember(struct runnable *runnable, const struct sample *sample);
/* Fills in the sample's frames, and marks them as a guess. They are good only if the thread's CPU
 * clock has stood still meanwhile. Returns false if no known stack fits at all. */
bool runnable_guess(struct runnable *runnable, uint64_t top, struct sample *sample);
void runnable_free(struct runnable *runnable);
