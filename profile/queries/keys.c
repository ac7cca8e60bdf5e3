#include "profile/queries/keys.h"

#include "profile/model/labels.h"

#include <string.h>

static bool has_label(const struct profile *profile, const char *name)
{
    for (uint32_t i = 0; name && i < profile->label_sets.count; i++) {
        const struct interned *set = &profile->label_sets.entries[i];
        if (labels_find(set->key, set->size, name))
            return true;
    }
    return false;
}

struct label_key key_resolve(const struct profile *profile, const char *typed)
{
    if (strcmp(typed, "thread") == 0 && !has_label(profile, typed))
        return (struct label_key){"thread_name", "thread_id"};
    if (strcmp(typed, "process") == 0 && !has_label(profile, typed))
        return (struct label_key){"process_name", "pid"};
    return (struct label_key){typed, NULL};
}

bool key_is_used(const struct profile *profile, struct label_key key)
{
    return has_label(profile, key.name) || has_label(profile, key.id);
}

void key_add_names(struct text *names, const struct profile *profile)
{
    struct intern_table seen = {0};
    for (uint32_t i = 0; i < profile->label_sets.count; i++) {
        const struct interned *set = &profile->label_sets.entries[i];
        for (struct label label = {0}; label_next(set->key, set->size, &label);)
            intern(&seen, label.name, strlen(label.name));
    }
    for (uint32_t i = 0; i < seen.count; i++)
        text_format(names, "%s%s", i ? ", " : "", (const char *)seen.entries[i].key);
    intern_free(&seen);
}

const char *key_value(const struct stack *stack, const char *name)
{
    const char *value = name ? labels_find(stack->labels, stack->labels_size, name) : NULL;
    return value ? value : "";
}
