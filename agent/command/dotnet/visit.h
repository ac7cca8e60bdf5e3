/* Loading the agent into a running process; attach.h has the protocol. */
#pragma once

#include "command/dotnet/process.h"

/* settings are NAME=value, each terminated. agent_path may be NULL. Returns the socket to the
 * agent, or -1 having said why. */
int visit_start(const struct process *process, const char *agent_path, const struct text *settings);
