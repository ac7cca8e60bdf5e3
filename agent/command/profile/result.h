/* The file that the user asked for. These say on stderr why they fail. */
#pragma once

#include "command/profile/saved.h"

#define DEFAULT_OUTPUT "jitunwind.pb.gz"

/* Whether the ending names a format and the file can be written. Call it before profiling. */
bool result_check(const char *path);
/* Whether -t names a type of profile. NULL does. */
bool result_check_type(const char *type);

/* Either way it must be freed. */
bool result_load(const char *pprof_path, const char *value, struct saved_profile *saved);
/* In the format that the ending picks, whole or not at all. */
bool result_write(const char *path, const struct profile *profile);

/* Turns a pprof that the agent wrote into the file, and prints the summary on stderr. The profile
 * of a program that failed, or one with no samples, never replaces a file: it gets a numbered name.
 */
bool result_deliver(const char *pprof_path, const char *path, unsigned most_methods,
                    bool has_failed);
/* The same from memory. If the file cannot be written, the pprof is kept in the temporary folder.
 */
bool result_deliver_bytes(struct span pprof, const char *path, unsigned most_methods);
