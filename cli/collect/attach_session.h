/* Loads the agent into a running process. agent/protocol/attach.h describes the protocol. */
#pragma once

#include "cli/collect/collector.h"
#include "cli/dotnet/process.h"

/* `settings` is a list of NAME=value, each followed by a zero byte. `agent_path` may be NULL.
 * Returns true once the agent has connected to the collector, and otherwise prints the reason. */
bool attach_session_start(const struct process *process, const char *agent_path,
                          const struct text *settings, struct collector *collector);
