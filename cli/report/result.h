/* Loads and saves the profile files that the user names. These functions report their errors on
 * stderr. */
#pragma once

#include "profile/formats/pprof_reader.h"

#define DEFAULT_OUTPUT "jitunwind.pb.gz"

/* Checks that the file extension names a format, and that the file can be written. Call it before
 * profiling. */
bool result_check(const char *path);

/* Reads a pprof file. The caller must call saved_free, even on failure. */
bool result_load(const char *pprof_path, const char *value, struct saved_profile *saved);
/* Writes a file atomically, in the format that its extension selects. Only an HTML page takes
 * several profiles, up to PROFILE_KINDS. */
bool result_write(const char *path, const struct profile *const *profiles, size_t count);
