/* Wall time. In each round, every thread's time since its last visit goes to what it is doing now:
 * the stack that it is blocked in or waits for a CPU in, or else its next CPU sample. The same
 * rounds find waits for locks that send no events. For the worker alone. */
#pragma once

#include "agent/session/queue.h"
#include "profile/model/window.h"

/* Goes on with the round, or starts one. It stops after some milliseconds, so that the queue of
 * samples is not neglected, and returns whether the round is over. */
bool wall_visit_threads(struct window *window);
/* With a CPU sample, and its named stack. */
void wall_add_running(struct window *window, const struct sample *sample,
                      const struct stack *stack);
/* Adds the time that has built up. If no window may follow, that includes time that has no stack.
 */
void wall_settle(struct window *window, bool is_last);
/* Before the old catalog goes. */
void wall_move_stacks(struct catalog *catalog, const struct catalog *old);
void wall_forget_all(void);
