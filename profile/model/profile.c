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
        profile->values.items[id - 1].sums[i] += stack->values[i];
    return id != 0;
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
                             .facts = profile->facts};
    bool is_whole = true;
    for (uint32_t i = 0; is_whole && i < profile->stacks.count; i++) {
        struct stack stack = profile_stack(profile, i);
        struct text storage = {0};
        edit(argument, &stack, &storage);
        is_whole = !storage.failed && profile_add(copy, &stack);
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
    profile->facts = (struct profile_facts){0};
}
