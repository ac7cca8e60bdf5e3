/* Holds the CPU profile to the process's own CPU clock. Whatever the clock shows that no sample and
 * no known cause stands for is missing, and the caller must find a cause for it. For the worker. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* If the profile is of the process's whole life, the time so far is counted as start-up. */
void ledger_open(bool is_whole_life);
/* Notes the CPU time that a timer's signal stands for. Signal-safe. */
void ledger_note_signal(int64_t nanoseconds);
/* Counts the time of the agent's own threads, and kernel time that the timers leave out. */
void ledger_count_known_causes(void);
/* In nanoseconds. Sampling is random, so this may be a few periods below zero. */
int64_t ledger_missing(void);
/* What the process has used since the last call, or since the profile began. */
int64_t ledger_take_used(void);
