/* Where this process came from, as /proc shows it. A child or a health check inherits the agent's
 * settings, and must not take the place of the process that they were meant for. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Whether a running ancestor has the agent and the same value for this variable. For a process that
 * was started in a container from outside, the container's first process counts as one. */
bool ancestor_has_variable(const char *name);

/* A calendar time, in nanoseconds, by which this process had certainly started. */
int64_t process_start_time(void);
