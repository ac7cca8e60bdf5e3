/* Wall time. At each tick, every thread's time since the last goes to what it is doing then: the
 * stack that it is blocked in, or else its next CPU sample. For the worker alone. */
#pragma once

#include "profile/window.h"

void wall_tick(struct window *window, int64_t elapsed);
/* With a CPU sample, and its named stack. */
void wall_add_running(struct window *window, const struct sample *sample,
                      const struct stack *stack);
/* Adds the time that has built up, and forgets every stack. At the end, it forgets the threads too.
 */
void wall_settle(struct window *window, bool is_end);
