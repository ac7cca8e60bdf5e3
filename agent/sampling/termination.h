/* SIGTERM and SIGINT, where nobody handles them: they are held back while the profile is written,
 * for two seconds at most, and then end the process as they would have. */
#pragma once

#include <semaphore.h>
#include <stdbool.h>

void termination_start(sem_t *wake);
bool termination_is_pending(void);
/* Returns only if the signal is ignored, as it is in process 1. */
void termination_proceed(void);
