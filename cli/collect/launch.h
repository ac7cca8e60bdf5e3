/* Sets up the environment so that every process that this one starts will load the agent.
 * These functions report their errors on stderr. */
#pragma once

#include "cli/collect/collector.h"
#include "cli/dotnet/platform.h"

/* Creates a directory with the agent and the collector's socket, appends its path to `directory`,
 * and sets this process's environment variables to match. `agent_path` may be NULL. If the
 * temporary directory will not do, the new one is put beside `output`, or else in /dev/shm.
 * clean_up.h removes it. */
bool launch_prepare(struct platform platform, const char *agent_path, const char *output,
                    struct collector *collector, struct text *directory);
