/* Loading the agent into a running process; attach.h has the protocol. */
#pragma once

#include "cli/collect/collector.h"
#include "cli/dotnet/process.h"

/* settings are NAME=value, each terminated. agent_path may be NULL. Returns whether the agent has
 * connected to the collector, and says why if it has not. */
bool visit_start(const struct process *process, const char *agent_path, const struct text *settings,
                 struct collector *collector);
