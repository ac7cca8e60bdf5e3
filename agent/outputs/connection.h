/* The output for `jitunwind record` and `attach`: the agent's end of the stream of windows that
 * agent/protocol/stream.h describes. It never waits for the command, except at the end. */
#pragma once

#include "agent/session/session.h"

/* Connects to the socket that the settings name. Returns 0 or an errno. */
int connection_add(struct session *session);
