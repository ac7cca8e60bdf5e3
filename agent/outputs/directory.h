/* The output for JITUNWIND_FOLDER: a directory that gets a file for each profile of each period.
 * The oldest files of any process are removed when it is over its size, and no other file is
 * touched. */
#pragma once

#include "agent/session/session.h"

/* Returns false, having said why, if there is no memory. */
bool directory_add(struct session *session);
