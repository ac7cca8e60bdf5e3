/* The CPU time that a thread used before a scan found it. Its timer cannot make that up: one that
 * is set in the past fires at once, and could interrupt a system call. For the worker. */
#pragma once

#include "agent/samplers/cpu/unsampled.h"

void latecomers_add(const struct unsampled_thread *thread, int64_t nanoseconds);
/* Returns the nanoseconds that the thread's first sample should stand for too. */
int64_t latecomers_take(pid_t thread);
/* Counts as unsampled the time of the threads that had no sample soon enough, or else of all. */
void latecomers_give_up(bool on_all);
/* All that has ever been added, less what was given up. */
int64_t latecomers_total(void);
