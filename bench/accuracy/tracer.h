/* Single-stepping a thread of this process, from a child.
 *
 * The thread asks for one step by raising STEP_SIGNAL, which the child swallows. After the step,
 * the child has the same signal delivered, so the handler sees the context at the next instruction.
 * If the handler raises it again, that waits until the context is restored, and the next step
 * follows. */
#pragma once

#include <signal.h>
#include <stdbool.h>

#define STEP_SIGNAL SIGUSR1 /* lower than the workloads' signals, so it is taken first */

/* A handler that runs too long gets SIGSEGV from the child. */
void tracer_attach_to_this_thread(void);

/* Whether the step entered a signal handler, instead of running an instruction. */
static inline bool step_entered_handler(const siginfo_t *info)
{
    return info->si_code == SI_TKILL;
}
