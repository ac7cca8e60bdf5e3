/* Removes the directory that launch_prepare has made. Both functions accept an empty path. */
#pragma once

/* Removes the agent and the socket, so that processes which start later run without the agent. */
void clean_up_agent(const char *directory);

/* Removes the rest, and the files that runtimes have written for us. Call it once the program has
 * been reaped.
 *
 * A process that outlives the program still has LD_PRELOAD, and the loader would complain in each
 * of its children if the library were gone. In that case a background process waits for the last of
 * them, and does the work then. */
void clean_up_all(const char *directory);
