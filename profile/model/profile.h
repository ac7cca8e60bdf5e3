/* A profile in memory: values by stack and labels. Set its first four fields, and zero the rest. */
#pragma once

#include "base/text.h"
#include "base/vector.h"
#include "profile/model/catalog.h"
#include "profile/model/types.h"

struct profile_facts {
    uint64_t walks;
    uint64_t guesses;   /* walks in which some step was a guess */
    int64_t cpu_used;   /* nanoseconds, by the kernel's count; only a CPU profile has any */
    int64_t cpu_paused; /* the same while the application had paused that profile */
};

struct stack_values {
    double sums[MOST_VALUES];
};

struct profile {
    const struct profile_type *type;
    struct catalog *catalog;   /* borrowed */
    int64_t period;            /* in the unit of the type's period */
    int64_t start_nanoseconds; /* since the epoch */
    int64_t duration_nanoseconds;
    struct profile_facts facts;
    struct intern_table label_sets;
    struct intern_table stacks;                /* a number in label_sets, then location ids */
    struct VECTOR(struct stack_values) values; /* indexed like `stacks` */
};

struct stack {
    const uint32_t *locations; /* innermost first; at least one */
    size_t depth;
    const char *labels; /* a name, then its value, and so on, each terminated */
    size_t labels_size;
    double values[MOST_VALUES]; /* estimates, so not always whole */
};

/* Returns false if memory ran out, or if the stack is new and the profile is closed. */
bool profile_add(struct profile *profile, const struct stack *stack);
/* For a number below stacks.count. It borrows from the profile. */
struct stack profile_stack(const struct profile *profile, uint32_t number);

/* The sum of the last value, which is the one to show. */
double profile_total(const struct profile *profile);
void profile_add_facts(struct profile *profile, const struct profile_facts *facts);

/* Changes a stack. It may make the stack point into the text, which is empty at first. */
typedef void stack_editor(void *argument, struct stack *stack, struct text *storage);
/* Makes a copy with each stack edited, which shares the catalog. Returns false if memory ran out.
 * Either way the copy must be cleared. */
bool profile_copy(struct profile *copy, const struct profile *profile, stack_editor *edit,
                  void *argument);

void profile_set_closed(struct profile *profile, bool is_closed);
/* Without the catalog's. */
size_t profile_bytes(const struct profile *profile);
/* Frees its stacks, and zeroes its facts. It can then take new ones. */
void profile_clear(struct profile *profile);

/* A value, for a file. */
static inline int64_t rounded(double value)
{
    return (int64_t)(value < 0 ? value - 0.5 : value + 0.5);
}
