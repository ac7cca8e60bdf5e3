/* CPU samples: the timers, their signal and its handler. For the worker, once it has started. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Returns false if there is no signal to be had. */
bool cpu_start(int64_t period_nanoseconds);
/* Looks for new threads, and for a new owner of the signal. Returns false, having done nothing, if
 * the application has hardly run since the last time. */
bool cpu_tend(void);
void cpu_stop(void);
