/* Sorts a profile's samples by thread, and each thread's by time, for the formats that show a
 * timeline. */
#pragma once

#include "profile/model/profile.h"

/* The names are the values of the labels, or empty where the samples have none. */
struct thread_samples {
    const char *pid;
    const char *process_name;
    const char *id;
    const char *name; /* the latest, if the thread was renamed */
    int64_t total;
    struct VECTOR(struct timeline_entry) samples; /* as from profile_in_time_order */
};

#define NO_THREAD ((struct thread_samples){.pid = "", .process_name = "", .id = "", .name = ""})

struct threads VECTOR(struct thread_samples);

/* The thread with the largest total comes first. Samples whose shown value is 0 are left out. If
 * memory runs out, the result's `failed` is set. */
struct threads threads_of(const struct profile *profile);
void threads_free(struct threads *threads);

/* Whether a label is one of those that say which thread a sample is from. */
bool is_thread_label(const char *name);

/* Returns the value that reports show. */
static inline int64_t sample_weight(const struct profile *profile,
                                    const struct timeline_entry *sample)
{
    return (int64_t)sample->values[profile->type->value_count - 1];
}
