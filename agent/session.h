/* One run of the profiler. A worker thread names and adds up samples, and writes the profile. */
#pragma once

#include "settings.h"

/* The settings are borrowed for good. A failure is logged, and the application runs on. Once one
 * has ended by itself, another may start. */
bool session_start(const struct settings *settings);
/* Writes the profile, and waits while that makes progress. Later calls do nothing. */
void session_finish(void);
