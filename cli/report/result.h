/* The file that the user asked for. These say on stderr why they fail. */
#pragma once

#include "profile/formats/pprof_reader.h"

#define DEFAULT_OUTPUT "jitunwind.pb.gz"

/* Whether the ending names a format and the file can be written. Call it before profiling. */
bool result_check(const char *path);

/* Either way it must be freed. */
bool result_load(const char *pprof_path, const char *value, struct saved_profile *saved);
/* In the format that the ending picks, whole or not at all. Only a page takes several profiles, up
 * to PROFILE_KINDS. */
bool result_write(const char *path, const struct profile *const *profiles, size_t count);
