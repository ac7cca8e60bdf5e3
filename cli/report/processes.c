#include "cli/report/processes.h"

#include "cli/report/summary.h"
#include "profile/model/labels.h"

#include <string.h>

static const char *name_of_process(const struct stack *stack)
{
    const char *name = labels_find(stack->labels, stack->labels_size, "process_name");
    return name ? name : "unknown";
}

static int largest_first(const void *left, const void *right)
{
    const struct process_share *a = left;
    const struct process_share *b = right;
    return a->value != b->value ? (a->value < b->value ? 1 : -1) : strcmp(a->pid, b->pid);
}

/* Adds a stack to its process's share. `methods` holds the self value of each pair of a process and
 * a method. */
static void add_to_share(struct process_share *share, const struct profile *profile,
                         const struct stack *stack, struct intern_table *methods, uint32_t process)
{
    double value = stack->values[profile->type->value_count - 1];
    const uint32_t key[] = {process, catalog_location_name(profile->catalog, stack->locations[0])};
    const char *method = catalog_text(profile->catalog, key[1]);
    int32_t number = intern(methods, key, sizeof key);
    share->value += value;
    share->has_stacks |= strncmp(method, UNSAMPLED_PREFIX, strlen(UNSAMPLED_PREFIX)) != 0;
    if (number == INTERN_FAILED)
        return;
    methods->entries[number].value += (uint64_t)rounded(value);
    if ((double)methods->entries[number].value >= share->hottest_value) {
        share->hottest = method;
        share->hottest_value = (double)methods->entries[number].value;
    }
}

struct process_shares processes_list(const struct profile *profile)
{
    struct process_shares shares = {0};
    struct intern_table pids = {0};
    struct intern_table methods = {0};
    for (uint32_t i = 0; i < profile->stacks.count && !shares.failed; i++) {
        const struct stack stack = profile_stack(profile, i);
        const char *pid = labels_find(stack.labels, stack.labels_size, "pid");
        int32_t number = pid ? intern(&pids, pid, strlen(pid)) : INTERN_FAILED;
        if (number == INTERN_FAILED)
            continue;
        if ((size_t)number == shares.count)
            vector_add(&shares,
                       (struct process_share){pid, name_of_process(&stack), "", 0, 0, false});
        if (shares.items && !shares.failed)
            add_to_share(&shares.items[number], profile, &stack, &methods, (uint32_t)number);
    }
    vector_sort(&shares, largest_first);
    intern_free(&pids);
    intern_free(&methods);
    return shares;
}

static void add_root(void *catalog, struct stack *stack, struct text *locations)
{
    const char *pid = labels_find(stack->labels, stack->labels_size, "pid");
    struct text name = {0};
    if (!pid)
        return;
    text_format(&name, "[process: %s %s]", name_of_process(stack), pid);
    uint32_t root = catalog_location(catalog, 0, 0, text_string(&name), "");
    text_add_bytes(locations, stack->locations, stack->depth * sizeof root);
    text_add_bytes(locations, &root, sizeof root);
    locations->failed |= !root;
    stack->locations = (const void *)locations->bytes;
    stack->depth++;
    text_free(&name);
}

bool processes_add_roots(const struct profile *profile, struct profile *copy)
{
    struct process_shares shares = processes_list(profile);
    size_t count = 0;
    for (size_t i = 0; i < shares.count; i++)
        count += shares.items[i].has_stacks;
    vector_free(&shares);
    *copy = (struct profile){0};
    return count > 1 && profile_copy(copy, profile, add_root, profile->catalog);
}
