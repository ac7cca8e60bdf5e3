#include "cli/report/roots.h"

#include "cli/report/summary.h"
#include "profile/queries/keys.h"

struct root {
    struct catalog *catalog;
    const char *label;
    struct label_key key;
};

bool roots_have_several_processes(const struct profile *profile)
{
    const char *first = NULL;
    for (uint32_t i = 0; i < profile->stacks.count; i++) {
        const struct stack stack = profile_stack(profile, i);
        const char *pid = key_value(&stack, "pid");
        const char *leaf = catalog_describe(profile->catalog, stack.locations[0]).name;
        if (!*pid || strncmp(leaf, UNSAMPLED_PREFIX, strlen(UNSAMPLED_PREFIX)) == 0)
            continue;
        if (first && strcmp(first, pid) != 0)
            return true;
        first = pid;
    }
    return false;
}

static void add_root(void *argument, struct stack *stack, struct text *locations)
{
    const struct root *root = argument;
    const char *value = key_value(stack, root->key.name);
    const char *id = key_value(stack, root->key.id);
    struct text name = {0};
    if (!*value && !*id)
        return;
    text_format(&name, "[%s: %s%s%s]", root->label, *value ? value : "unknown", *id ? " " : "", id);
    uint32_t location = catalog_location(root->catalog, 0, 0, text_string(&name), "");
    text_add_bytes(locations, stack->locations, stack->depth * sizeof location);
    text_add_bytes(locations, &location, sizeof location);
    locations->failed |= !location;
    stack->locations = (const void *)locations->bytes;
    stack->depth++;
    text_free(&name);
}

bool roots_add(struct profile *copy, const struct profile *profile, const char *label, bool with_id)
{
    struct root root = {profile->catalog, label, key_resolve(profile, label)};
    if (!with_id)
        root.key.id = NULL;
    return profile_copy(copy, profile, add_root, &root);
}
