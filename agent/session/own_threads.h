/* The agent's own threads. */
#pragma once

#include "base/process.h"

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

enum own_thread { THREAD_WORKER, THREAD_SENDER, THREAD_SUBSCRIBER, THREAD_ATTACHER, OWN_THREADS };

/* In the child of a fork, where they are gone, nothing may wait for a lock that they use. */
extern bool is_forked_child;

/* Detached, and with every signal blocked, so that none of the application's is handled there.
 * Returns 0 or an errno. */
int thread_start(enum own_thread which, void (*work)(void));
/* Before managed code runs on one: the runtime uses signals for faults and for suspension. */
void thread_admit_runtime(void);

/* 0 unless it is running. */
pid_t thread_id_of(enum own_thread which);
bool thread_is_own(pid_t thread);
/* The nanoseconds that all of them have used, those that have ended too. */
int64_t thread_own_cpu_time(void);
