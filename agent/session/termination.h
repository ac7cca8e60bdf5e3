/* The ways in which a process can end without a shutdown callback: a crash, and SIGTERM, SIGINT,
 * SIGQUIT or SIGHUP where they are left to the runtime or to the default action. Each is held back
 * while the profile is written, for two seconds at most, and then takes its course. */
#pragma once

#include <semaphore.h>

enum termination { TERMINATION_NONE, TERMINATION_BY_SIGNAL, TERMINATION_BY_CRASH };

/* runtime is any address in the runtime's library. */
void termination_start(sem_t *wake, const void *runtime);
/* Sends any that is held back, and gives the signals back to their owners. */
void termination_stop(void);
enum termination termination_pending(void);
void termination_proceed(void);
