/* Making every .NET process that this one starts load the agent. These say on stderr why they fail.
 */
#pragma once

#include "cli/collect/collector.h"
#include "cli/dotnet/platform.h"

/* Makes a folder that holds the agent and the collector's socket, adds its path, and sets this
 * process's environment to match. agent_path may be NULL. The folder may be beside the output. */
bool launch_prepare(struct platform platform, const char *agent_path, const char *output,
                    struct collector *collector, struct text *folder);
/* Processes that start later run without the agent. */
void launch_clean_up(struct text *folder);
