/* What this kernel means for CPU timers. */
#pragma once

#include "base/kernel_timer.h"

#include <stdint.h>

/* The nanoseconds between the ticks on which the kernel looks at CPU timers. It is at least 1. */
int64_t kernel_tick_length(void);

/* Each timer holds one of the signals that this user's processes may have queued. */
struct signal_queue {
    int64_t limit;
    int64_t used; /* 0 if the kernel does not say */
};

struct signal_queue kernel_signal_queue(void);
