/* Threads that were there before an attach keep the runtime's small alternate stacks, where a
 * sample may not fit (see alternate_stack.h). So the timers' signals wait while the runtime handles
 * a fault. Its handler does not return from one that it turns into an exception, so that has to
 * unblock them. */
#pragma once

void fault_mask_add(int number);
/* On a thread that is throwing. */
void fault_mask_unblock(void);
void fault_mask_remove(void);
