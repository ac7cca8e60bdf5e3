/* One run of the profiler. A worker thread names and adds up samples, and writes the profile. */
#pragma once

#include "agent/settings/settings.h"

/* The settings are borrowed for good. A failure is logged, and the application runs on. Once one
 * has ended by itself, another may start. An attach is not for the process's whole life. */
bool session_start(const struct settings *settings, bool is_whole_life);
/* Writes the profile, and waits while that makes progress. Later calls do nothing. */
void session_finish(void);
