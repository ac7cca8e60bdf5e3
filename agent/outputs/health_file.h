/* The output that keeps the agent's health where `jitunwind doctor` can read it.
 * agent/protocol/health.h says how. */
#pragma once

#include "agent/session/session.h"

/* Returns false, having said why, if there is no memory. */
bool health_file_add(struct session *session);
