/* A CPU timer for each thread. It fires only while its thread runs, so it never interrupts a
 * blocked system call, and an idle thread costs nothing. A thread that cannot safely have one gets
 * none, and its time is counted as unsampled. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

void timers_start(int signal_number, int64_t period_nanoseconds);
/* For a thread of the runtime's, which has an alternate stack. Does nothing before timers_start, or
 * after timers_stop. */
void timers_add(pid_t thread);
/* Finds the threads that no callback announces, and forgets those that ended. Returns whether it
 * should be called again soon. */
bool timers_scan(void);
/* Notes the CPU time that one of a thread's samples stands for. */
void timers_note_sample(pid_t thread, int64_t nanoseconds);
/* Finds the threads that have come to block the signal, given how much CPU time is missing. */
void timers_find_blockers(int64_t missing_nanoseconds);
void timers_stop(void);
