/* The types of profile, by the names that pprof and Pyroscope know. */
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
/* The types that need the CPU timers. */
#define TIMED_KINDS (KIND_BIT(PROFILE_CPU) | KIND_BIT(PROFILE_WALL))

enum { MOST_VALUES = 2 };

struct value_type {
    const char *name;
    const char *unit;
    const char *alias; /* pyroscope-dotnet's name, where that differs */
};

struct profile_type {
    const char *name;   /* in settings and file names */
    const char *series; /* Pyroscope's __name__ */
    unsigned value_count;
    unsigned folded_value;
    struct value_type values[MOST_VALUES]; /* the last is the one to show */
    struct value_type period;
};

extern const struct profile_type profile_types[PROFILE_KINDS];

/* For the count of a limit: a CPU sample is as many as the periods in its first value, and any
 * other is one. */
static inline uint64_t samples_counted_as(enum profile_kind kind, double first)
{
    return kind == PROFILE_CPU ? (uint64_t)first : 1;
}
