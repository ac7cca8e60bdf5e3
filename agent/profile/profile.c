#include "profile/profile.h"

#include <string.h>

static double *values_of(const struct profile *profile, uint32_t number)
{
    return (double *)(void *)profile->values.bytes + (size_t)number * MOST_VALUES;
}

/* Before the stack is added, so that none is left without them. */
static bool reserve_values(struct profile *profile)
{
    static const double zeros[MOST_VALUES];
    if (profile->values.length == profile->stacks.count * sizeof zeros)
        text_add_bytes(&profile->values, zeros, sizeof zeros);
    bool failed = profile->values.failed;
    profile->values.failed = false;
    return !failed;
}

bool profile_add(struct profile *profile, const struct stack *stack)
{
    int32_t labels =
        intern(&profile->label_sets, stack->labels ? stack->labels : "", stack->labels_size);
    if (labels == INTERN_FAILED || !reserve_values(profile))
        return false;
    struct text key = {0};
    text_add_bytes(&key, &labels, sizeof labels);
    text_add_bytes(&key, stack->locations, stack->depth * sizeof *stack->locations);
    uint32_t id = key.failed ? 0 : intern_id(&profile->stacks, key.bytes, key.length);
    text_free(&key);
    for (size_t i = 0; id && i < MOST_VALUES; i++)
        values_of(profile, id - 1)[i] += stack->values[i];
    return id != 0;
}

struct stack profile_stack(const struct profile *profile, uint32_t number)
{
    const struct interned *entry = &profile->stacks.entries[number];
    const uint32_t *key = entry->key;
    const struct interned *labels = &profile->label_sets.entries[key[0]];
    struct stack stack = {key + 1, entry->size / sizeof *key - 1, labels->key, labels->size, {0}};
    memcpy(stack.values, values_of(profile, number), sizeof stack.values);
    return stack;
}

void profile_set_closed(struct profile *profile, bool is_closed)
{
    profile->label_sets.is_closed = is_closed;
    profile->stacks.is_closed = is_closed;
}

size_t profile_bytes(const struct profile *profile)
{
    return profile->label_sets.bytes + profile->stacks.bytes + profile->values.length;
}

void profile_clear(struct profile *profile)
{
    intern_free(&profile->label_sets);
    intern_free(&profile->stacks);
    text_free(&profile->values);
}
