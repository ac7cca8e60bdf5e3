/* The stack of a thread that is waiting for a CPU. For the worker alone.
 *
 * The kernel shows no registers for such a thread, and a signal could interrupt the system call
 * that it has just been woken from. Its next CPU sample is no guide either: a pool's thread waits
 * most where it yields, and computes least there. But its stack stands still. So the stacks of
 * recent samples, of any thread, are remembered with their landmarks, and the thread is taken to be
 * in the calls whose return addresses are in place on its own stack. */
#pragma once

#include "agent/session/queue.h"

/* Remembers a stack that has landmarks, or counts one more sighting of it. */
void runnable_remember(const struct sample *sample);
/* Fills in the sample's frames, and marks them as a guess. They are good only if the thread's CPU
 * clock has stood still meanwhile. Returns false if no known stack fits at all. */
bool runnable_guess(uint64_t top, struct sample *sample);
void runnable_forget_all(void);
