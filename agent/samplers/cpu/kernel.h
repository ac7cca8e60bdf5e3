/* What this kernel means for CPU timers. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Whether a timer on a thread's whole CPU time can fire just as the thread enters a blocking call,
 * and so make that fail with EINTR. One that counts only user time cannot. */
bool kernel_timers_interrupt_calls(void);

/* The nanoseconds between the ticks on which the kernel looks at CPU timers. It is at least 1. */
int64_t kernel_tick_length(void);

/* Each timer holds one of the signals that this user's processes may have queued. */
struct signal_queue {
    int64_t limit;
    int64_t used; /* 0 if the kernel does not say */
};

struct signal_queue kernel_signal_queue(void);
