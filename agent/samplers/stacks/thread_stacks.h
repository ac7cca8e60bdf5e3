/* Whether a thread that the runtime has not announced can take its first signal. It may have no
 * alternate stack yet, and the kernel then puts some kilobytes on its own. For the worker alone. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

enum stack_room { STACK_UNKNOWN, STACK_TIGHT, STACK_ROOMY };

enum stack_room stack_room_of(pid_t thread);
/* What pthread_self gives on that thread, or 0 if it is not known. */
uint64_t stack_room_descriptor_of(pid_t thread);
/* Before a series of those calls, which share one reading of the C library's list of threads. */
void stack_room_forget(void);
