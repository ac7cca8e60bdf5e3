/* Finds the agent library for a platform, and writes it where a process can load it. These
 * functions report their errors on stderr. */
#pragma once

#include "cli/dotnet/platform.h"

#define NOTIFICATION_LIST "CORECLR_NOTIFICATION_PROFILERS"
#define AGENT_FILE "libjitunwind-agent.so"

/* Any user can read and run a file or a directory with these permissions. */
enum { PUBLIC_MODE = 0755 };

/* Appends the agent's bytes. They come from `path` if that is not NULL. Otherwise they come from
 * ../lib beside the command, if that agent has the right version and platform, or else from the
 * copy that is built into the command. */
bool agent_read(struct platform platform, const char *path, struct text *agent);

/* Writes the agent to a directory, readable by all users, and appends its path. The file's name
 * includes a hash of its content. An identical copy that is already there is left alone, since a
 * process may have it mapped. */
bool agent_write(const struct text *agent, const char *directory, struct text *path);

/* Like agent_write, but also writes the agent for the other C library, if the command has one. The
 * path is then that of a library which loads whichever of the two fits the process. */
bool agent_write_for_either_libc(const struct text *agent, const char *directory,
                                 struct text *path);

/* Writes the command's own agents to a directory, so that AGENT_FILE there loads the one that fits.
 */
bool agents_install(const char *directory);
/* Writes a file with PUBLIC_MODE. A process that has an older one mapped is not disturbed. */
bool install_file(const char *directory, const char *name, struct span content);

/* If the library at a path is one that chooses between the agents, appends the path of the one that
 * it would choose, and returns true. */
bool agent_add_chosen(struct span library, const char *path, enum libc libc, struct text *chosen);

/* Returns whether a library is the agent, of any version. */
bool agent_is_ours(struct span library);

/* Returns whether a library can be written to a directory and loaded from it. It prints nothing. */
bool directory_can_hold_agent(const char *directory);
