/* CPU samples: the timers, their signal and its handler. For the worker, once it has started. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Returns false if there is no signal to be had. An attach is not for the process's whole life. */
bool cpu_start(int64_t period_nanoseconds, bool is_whole_life);
/* Looks for new threads, and for a new owner of the signal. Returns the nanoseconds until it should
 * be called again. */
int64_t cpu_tend(void);
/* Before a window closes: counts as unsampled the time that no sample stands for. If no window may
 * follow, that includes the time since each thread's last sample. */
void cpu_settle(bool is_last);
void cpu_stop(void);
/* In nanoseconds, without the kernel's part. */
int64_t cpu_time_in_handler(void);
