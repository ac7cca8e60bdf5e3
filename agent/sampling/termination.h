/* SIGTERM and SIGINT, where they are left to the runtime or to the default action, which may end
 * the process without a word. Each is held back while the profile is written, for two seconds at
 * most, and then sent again. */
#pragma once

#include <semaphore.h>
#include <stdbool.h>

/* runtime is any address in the runtime's library. */
void termination_start(sem_t *wake, const void *runtime);
/* Sends any that is held back, and gives the signals back to their owners. */
void termination_stop(void);
bool termination_is_pending(void);
void termination_proceed(void);
