#include "profile/model/types.h"

#include <stddef.h>

// clang-format off
#define TIME {"cpu", "nanoseconds", NULL}
#define SPACE {"space", "bytes", NULL}

const struct profile_type profile_types[PROFILE_KINDS] = {
    [PROFILE_CPU] = {"cpu", "process_cpu", 2, 0,
        {{"samples", "count", "cpu_samples"}, TIME}, TIME},
    [PROFILE_WALL] = {"wall", "wall", 1, 0,
        {{"wall", "nanoseconds", NULL}}, TIME},
    [PROFILE_ALLOC] = {"alloc", "memory", 2, 1,
        {{"alloc_objects", "count", "alloc_samples"}, {"alloc_space", "bytes", "alloc_size"}}, SPACE},
    [PROFILE_HEAP] = {"heap", "memory", 2, 1,
        {{"inuse_objects", "count", NULL}, {"inuse_space", "bytes", NULL}}, SPACE},
    [PROFILE_LOCK] = {"lock", "lock", 2, 1,
        {{"lock_count", "count", NULL}, {"lock_time", "nanoseconds", NULL}}, TIME},
    [PROFILE_EXCEPTION] = {"exception", "exception", 1, 0,
        {{"exception", "count", NULL}}, TIME},
};
// clang-format on
