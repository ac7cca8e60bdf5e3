#include "profile/types.h"

#include <stddef.h>

// clang-format off
#define TIME {"cpu", "nanoseconds", NULL}
#define SPACE {"space", "bytes", NULL}

const struct profile_type profile_types[PROFILE_KINDS] = {
    [PROFILE_CPU] = {"cpu", "process_cpu", 2,
        {{"samples", "count", "cpu_samples"}, TIME}, 0, TIME},
    [PROFILE_WALL] = {"wall", "wall", 1,
        {{"wall", "nanoseconds", NULL}}, 0, TIME},
    [PROFILE_ALLOC] = {"alloc", "memory", 2,
        {{"alloc_objects", "count", "alloc_samples"}, {"alloc_space", "bytes", "alloc_size"}}, 1, SPACE},
    [PROFILE_HEAP] = {"heap", "memory", 2,
        {{"inuse_objects", "count", NULL}, {"inuse_space", "bytes", NULL}}, 1, SPACE},
    [PROFILE_LOCK] = {"lock", "lock", 2,
        {{"lock_count", "count", NULL}, {"lock_time", "nanoseconds", NULL}}, 1, TIME},
    [PROFILE_EXCEPTION] = {"exception", "exception", 1,
        {{"exception", "count", NULL}}, 0, TIME},
};
// clang-format on
