/* The CPU time that a thread used before a scan found it, in periods. Its timer cannot make that
 * up: one that is set in the past fires at once, and could interrupt a system call. For the worker.
 */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

void latecomers_add(pid_t thread, double periods);
/* For the thread's first sample to stand for. */
double latecomers_take(pid_t thread);
/* Of the threads that had no sample soon enough to say what they were doing, or else of all. */
double latecomers_take_unsampled(bool takes_all);
