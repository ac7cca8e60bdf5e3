/* The types of profile, with the names and units by which pprof and Pyroscope know their values. */
#pragma once

#include <stdint.h>

enum profile_kind {
    PROFILE_CPU,
    PROFILE_WALL,
    PROFILE_ALLOC,
    PROFILE_HEAP,
    PROFILE_LOCK,
    PROFILE_EXCEPTION,
    PROFILE_KINDS,
};

#define KIND_BIT(kind) (1U << (kind))
/* The types that need the CPU sampler's timers. */
#define TIMED_KINDS (KIND_BIT(PROFILE_CPU) | KIND_BIT(PROFILE_WALL))

enum { MOST_VALUES = 2 };

struct value_type {
    const char *name;
    const char *unit;
    const char *alias; /* pyroscope-dotnet's name, where that differs */
};

struct profile_type {
    const char *name;   /* as used in settings and file names */
    const char *series; /* the value of Pyroscope's __name__ label */
    unsigned value_count;
    /* The index of the value that the folded format writes. */
    unsigned folded_value;
    struct value_type values[MOST_VALUES]; /* reports show the last one */
    struct value_type period;
};

extern const struct profile_type profile_types[PROFILE_KINDS];

/* Returns how many samples an entry counts as when a limit is reached. A CPU entry counts as the
 * number of periods in its first value, and any other as one. */
static inline uint64_t samples_counted_as(enum profile_kind kind, double first)
{
    return kind == PROFILE_CPU ? (uint64_t)first : 1;
}
