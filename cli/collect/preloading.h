/* The command's side of the preloaded library in cli/preload/: putting it in the environment, and
 * removing the files that it has made runtimes write. */
#pragma once

#include <stdbool.h>

/* LD_PRELOAD cannot name a path that has one of these. */
#define PRELOAD_SEPARATORS " :"

/* Writes the library to the command's directory, and adds it to LD_PRELOAD. `agent` is the path of
 * the agent in that directory. It reports an error on stderr. */
bool preloading_start(const char *directory, const char *agent, unsigned kinds);
/* Whether an entry of that directory is needed for as long as any process inherits LD_PRELOAD. */
bool preloading_needs(const char *name);
/* Removes the files of the runtimes that have ended, or with `of_all` those of every runtime. */
void preloading_remove_files(const char *directory, bool of_all);
