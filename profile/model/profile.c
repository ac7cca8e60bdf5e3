#include "profile/model/profile.h"

#include <string.h>

/* Makes room for one more stack's values. This comes before the stack is added, so that running out
 * of memory never leaves a stack without values. */
static bool reserve_values(struct profile *profile)
{
    bool has_room = profile->values.count > profile->stacks.count ||
                    vector_add(&profile->values, (struct stack_values){0});
    profile->values.failed = false; /* a later sample may find memory again */
    return has_room;
}

/* Returns the stack's number plus one, or 0. */
static uint32_t find_or_add(struct profile *profile, const struct stack *stack)
{
    int32_t labels =
        intern(&profile->label_sets, stack->labels ? stack->labels : "", stack->labels_size);
    if (labels == INTERN_FAILED || !reserve_values(profile))
        return 0;
    struct text key = {0};
    text_add_bytes(&key, &labels, sizeof labels);
    text_add_bytes(&key, stack->locations, stack->depth * sizeof *stack->locations);
    uint32_t id = key.failed ? 0 : intern_id(&profile->stacks, key.bytes, key.length);
    text_free(&key);
    return id;
}

static bool add_to_timeline(struct profile *profile, uint32_t number, const double *values,
                            struct interval when)
{
    struct timeline_entry entry = {.when = when, .stack = number};
    memcpy(entry.values, values, sizeof entry.values);
    return timeline_add(&profile->timeline, entry, profile->stacks.count);
}

/* A timeline accounts for every value, so it starts with the samples that came with no time. */
static bool start_timeline(struct profile *profile)
{
    for (uint32_t i = 0; i < profile->stacks.count; i++) {
        if (!add_to_timeline(profile, i, profile->values.items[i].sums, (struct interval){0})) {
            vector_free(&profile->timeline.entries);
            return false;
        }
    }
    return true;
}

bool profile_add_at(struct profile *profile, const struct stack *stack, struct interval when)
{
    bool is_timed = when.start != 0 || profile_has_times(profile);
    if (is_timed && !profile_has_times(profile) && !start_timeline(profile))
        return false;
    uint32_t id = find_or_add(profile, stack);
    if (!id || (is_timed && !add_to_timeline(profile, id - 1, stack->values, when)))
        return false;
    for (size_t i = 0; i < MOST_VALUES; i++)
        profile->values.items[id - 1].sums[i] += stack->values[i];
    return true;
}

bool profile_add(struct profile *profile, const struct stack *stack)
{
    return profile_add_at(profile, stack, (struct interval){0});
}

struct stack profile_stack(const struct profile *profile, uint32_t number)
{
    const struct interned *entry = &profile->stacks.entries[number];
    const uint32_t *key = entry->key;
    const struct interned *labels = &profile->label_sets.entries[key[0]];
    struct stack stack = {key + 1, entry->size / sizeof *key - 1, labels->key, labels->size, {0}};
    memcpy(stack.values, profile->values.items[number].sums, sizeof stack.values);
    return stack;
}

size_t profile_sample_count(const struct profile *profile)
{
    return profile_has_times(profile) ? profile->timeline.entries.count : profile->stacks.count;
}

struct timed_stack profile_sample_of(const struct profile *profile,
                                     const struct timeline_entry *entry)
{
    struct timed_stack sample = {profile_stack(profile, entry->stack), entry->when, entry->stack};
    memcpy(sample.stack.values, entry->values, sizeof entry->values);
    if (sample.when.start == 0)
        sample.when = (struct interval){profile->start_nanoseconds, profile->duration_nanoseconds};
    return sample;
}

struct timed_stack profile_sample(const struct profile *profile, size_t index)
{
    if (profile_has_times(profile))
        return profile_sample_of(profile, &profile->timeline.entries.items[index]);
    return (struct timed_stack){.stack = profile_stack(profile, (uint32_t)index),
                                .number = (uint32_t)index};
}

struct timeline_entry *profile_in_time_order(const struct profile *profile)
{
    size_t count = profile_sample_count(profile);
    struct timeline_entry *entries = calloc(count + 1, sizeof *entries);
    struct stack_values *earlier = calloc(profile->stacks.count + 1, sizeof *earlier);
    if (!entries || !earlier) {
        free(entries);
        free(earlier);
        return NULL;
    }
    for (size_t i = 0; i < count; i++) {
        const struct timed_stack sample = profile_sample(profile, i);
        entries[i] = (struct timeline_entry){.when = sample.when, .stack = sample.number};
        for (size_t value = 0; value < MOST_VALUES; value++) {
            double *sum = &earlier[sample.number].sums[value];
            int64_t before = rounded(*sum);
            *sum += sample.stack.values[value];
            entries[i].values[value] = (double)(rounded(*sum) - before);
        }
    }
    free(earlier);
    timeline_sort(entries, count, BY_TIME);
    return entries;
}

double profile_total(const struct profile *profile)
{
    double total = 0;
    for (uint32_t i = 0; i < profile->stacks.count; i++)
        total += profile->values.items[i].sums[profile->type->value_count - 1];
    return total;
}

void profile_add_facts(struct profile *profile, const struct profile_facts *facts)
{
    profile->facts.walks += facts->walks;
    profile->facts.guesses += facts->guesses;
    profile->facts.cpu_used += facts->cpu_used;
    profile->facts.cpu_paused += facts->cpu_paused;
}

bool profile_copy(struct profile *copy, const struct profile *profile, stack_editor *edit,
                  void *argument)
{
    *copy = (struct profile){.type = profile->type,
                             .catalog = profile->catalog,
                             .period = profile->period,
                             .start_nanoseconds = profile->start_nanoseconds,
                             .duration_nanoseconds = profile->duration_nanoseconds,
                             .facts = profile->facts,
                             .timeline.resolution = profile->timeline.resolution,
                             .pauses = profile->pauses};
    bool is_whole = true;
    for (size_t i = 0; is_whole && i < profile_sample_count(profile); i++) {
        struct timed_stack sample = profile_sample(profile, i);
        struct text storage = {0};
        edit(argument, &sample.stack, &storage);
        is_whole = !storage.failed && profile_add_at(copy, &sample.stack, sample.when);
        text_free(&storage);
    }
    return is_whole;
}

void profile_set_closed(struct profile *profile, bool is_closed)
{
    profile->label_sets.is_closed = is_closed;
    profile->stacks.is_closed = is_closed;
}

size_t profile_bytes(const struct profile *profile)
{
    return profile->label_sets.bytes + profile->stacks.bytes +
           profile->values.count * sizeof(struct stack_values);
}

void profile_clear(struct profile *profile)
{
    intern_free(&profile->label_sets);
    intern_free(&profile->stacks);
    vector_free(&profile->values);
    vector_free(&profile->timeline.entries);
    profile->timeline.resolution = 0;
    profile->facts = (struct profile_facts){0};
}
