/* A profile in memory: the sum of the values for each distinct pair of a stack and a label list. To
 * start one, set its type, catalog, period and start time, and zero the rest.
 *
 * A sample may also have a time. That is a label like any other, except that it is a number and is
 * kept in a timeline, so that each stack is still stored once. Code that has no use for time reads
 * the stacks. Code that has reads the samples, whose values add up to the stacks'. */
#pragma once

#include "base/text.h"
#include "base/vector.h"
#include "profile/model/catalog.h"
#include "profile/model/pauses.h"
#include "profile/model/timeline.h"
#include "profile/model/types.h"

/* When each part of a merged profile was recorded. */
struct recordings VECTOR(struct interval);

/* Measures of a profile's quality. */
struct profile_facts {
    uint64_t walks;
    uint64_t guesses;   /* walks in which at least one step was a guess */
    int64_t cpu_used;   /* nanoseconds by the kernel's count; only a CPU profile has any */
    int64_t cpu_paused; /* nanoseconds used while the application had paused the profile */
};

struct stack_values {
    double sums[MOST_VALUES];
};

struct profile {
    const struct profile_type *type;
    struct catalog *catalog;   /* borrowed, and shared with other profiles */
    int64_t period;            /* in the unit of the type's period */
    int64_t start_nanoseconds; /* since the Unix epoch */
    int64_t duration_nanoseconds;
    struct profile_facts facts;
    struct intern_table label_sets;
    struct intern_table stacks; /* a key is a number in label_sets, then location ids */
    struct VECTOR(struct stack_values) values; /* indexed like `stacks` */
    struct timeline timeline;                  /* empty unless a sample has a time */
    const struct pauses *pauses;               /* borrowed, like the catalog; it may be NULL */
};

struct stack {
    const uint32_t *locations; /* ids, innermost first; there is at least one */
    size_t depth;
    const char *labels; /* a label list; see labels.h */
    size_t labels_size;
    double values[MOST_VALUES]; /* estimates, which may be fractions */
};

struct timed_stack {
    struct stack stack;
    struct interval when;
    uint32_t number; /* the stack's number in the profile */
};

/* Adds a stack's values to its sums. Returns false if memory ran out, or if the stack is new and
 * the profile is closed. */
bool profile_add(struct profile *profile, const struct stack *stack);
/* Returns the stack with a number below stacks.count. The result points into the profile. */
struct stack profile_stack(const struct profile *profile, uint32_t number);

/* Like profile_add, for a sample with a time. If when.start is 0, it is the same. */
bool profile_add_at(struct profile *profile, const struct stack *stack, struct interval when);
/* In a profile without times, each stack is one sample. */
size_t profile_sample_count(const struct profile *profile);
/* Returns the sample with an index below the count. They are in no particular order. If only some
 * samples have times, the others are spread over the profile's whole duration. */
struct timed_stack profile_sample(const struct profile *profile, size_t index);
/* The same, for an entry of the profile's timeline. */
struct timed_stack profile_sample_of(const struct profile *profile,
                                     const struct timeline_entry *entry);

/* Returns all the samples, earliest first, for a writer. Their values are whole numbers, which add
 * up to each stack's rounded sums. The caller frees the result. It is NULL if memory ran out. */
struct timeline_entry *profile_in_time_order(const struct profile *profile);

static inline bool profile_has_times(const struct profile *profile)
{
    return profile->timeline.entries.count > 0;
}

/* Returns the nanoseconds from the profile's start to a time. */
static inline int64_t profile_elapsed(const struct profile *profile, int64_t time)
{
    return time - profile->start_nanoseconds;
}

/* Returns the value that reports and flame graphs show. */
static inline const struct value_type *shown_type(const struct profile *profile)
{
    return &profile->type->values[profile->type->value_count - 1];
}

/* Returns the sum of the type's last value, which is the one that reports show. */
double profile_total(const struct profile *profile);
void profile_add_facts(struct profile *profile, const struct profile_facts *facts);

/* A callback that changes a stack. It may build new locations or labels in `storage`, which starts
 * empty, and point the stack at them. */
typedef void stack_editor(void *argument, struct stack *stack, struct text *storage);
/* Copies a profile with its times, passing each sample through `edit`. The copy shares the catalog
 * and the pauses. Returns false if memory ran out. The caller must clear the copy in either case.
 */
bool profile_copy(struct profile *copy, const struct profile *profile, stack_editor *edit,
                  void *argument);

/* While a profile is closed, it adds values only to the stacks that it already has. */
void profile_set_closed(struct profile *profile, bool is_closed);
/* Estimates the memory that the profile uses, not counting its catalog or its timeline. */
size_t profile_bytes(const struct profile *profile);
/* Frees the profile's stacks and zeroes its facts. It can then take new stacks. */
void profile_clear(struct profile *profile);

/* Rounds a value to the nearest integer, for writing to a file. */
static inline int64_t rounded(double value)
{
    return (int64_t)(value < 0 ? value - 0.5 : value + 0.5);
}
