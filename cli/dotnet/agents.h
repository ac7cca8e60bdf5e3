/* The agent for a platform. These say on stderr why they fail. */
#pragma once

#include "cli/dotnet/platform.h"

#define NOTIFICATION_LIST "CORECLR_NOTIFICATION_PROFILERS"

/* Adds the bytes of the file that the user gave, if path is not NULL; else of the one in ../lib
 * beside the command, if it fits; else of the built-in one. */
bool agent_read(struct platform platform, const char *path, struct text *agent);

/* Puts it in a folder, readable by all, under a name that holds a hash of its content, and adds
 * the path. A copy that is there already is left alone, since a process may have it mapped. */
bool agent_write(const struct text *agent, const char *folder, struct text *path);

/* The same, with the agent for the other C library beside it if there is one. The path is then that
 * of a library which loads whichever of the two fits the process. */
bool agent_write_for_either_libc(const struct text *agent, const char *folder, struct text *path);

/* Whether a library is some version of the agent. */
bool agent_is_ours(struct span library);

/* Whether a library can be written to a folder and then be loaded from it. Says nothing. */
bool folder_can_hold_agent(const char *folder);
