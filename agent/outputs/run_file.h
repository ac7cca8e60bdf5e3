/* The output for JITUNWIND_OUTPUT: a file for each type of profile, over the whole run. It replaces
 * an earlier run's file, unless this run crashes, but never that of a process which is running
 * beside this one. */
#pragma once

#include "agent/session/session.h"

/* Returns false, having said why, if there is no memory. */
bool run_files_add(struct session *session);
