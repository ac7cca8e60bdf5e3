/* Names JIT code in a profile that has only addresses, from the perf map of the same process. */
#pragma once

#include "profile/model/profile.h"

/* Uses the directory's perf-PID.map, if it has one, and adds the number of frames that got a name
 * to `named`. Returns false, after saying why, if it has several or the map cannot be read. */
bool perf_map_name_frames(struct profile *profile, const char *directory, size_t *named);
