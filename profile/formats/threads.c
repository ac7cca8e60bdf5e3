#include "profile/formats/threads.h"

#include "profile/model/labels.h"

#include <string.h>

bool is_thread_label(const char *name)
{
    return strcmp(name, "pid") == 0 || strcmp(name, "process_name") == 0 ||
           strcmp(name, "thread_id") == 0 || strcmp(name, "thread_name") == 0;
}

static const char *label_of(const struct stack *stack, const char *name)
{
    const char *value = labels_find(stack->labels, stack->labels_size, name);
    return value ? value : "";
}

/* A thread is known by its id, or else by its name. Returns NULL if memory ran out. */
static struct thread_samples *find_thread(struct threads *threads, struct intern_table *keys,
                                          const struct stack *stack)
{
    const struct thread_samples thread = {.pid = label_of(stack, "pid"),
                                          .process_name = label_of(stack, "process_name"),
                                          .id = label_of(stack, "thread_id"),
                                          .name = label_of(stack, "thread_name")};
    struct text key = {0};
    labels_append(&key, thread.pid, thread.process_name);
    labels_append(&key, thread.id, *thread.id ? "" : thread.name);
    int32_t number = key.failed ? INTERN_FAILED : intern(keys, key.bytes, key.length);
    text_free(&key);
    if (number == INTERN_FAILED ||
        ((size_t)number == threads->count && !vector_add(threads, thread)) || !threads->items)
        return NULL;
    if (*thread.name)
        threads->items[number].name = thread.name;
    return &threads->items[number];
}

static int largest_first(const void *left, const void *right)
{
    const struct thread_samples *a = left;
    const struct thread_samples *b = right;
    if (a->total != b->total)
        return a->total < b->total ? 1 : -1;
    return a->samples.items[0].stack < b->samples.items[0].stack ? -1 : 1;
}

struct threads threads_of(const struct profile *profile)
{
    struct timeline_entry *samples = profile_in_time_order(profile);
    struct threads threads = {.failed = !samples};
    struct intern_table keys = {0};
    for (size_t i = 0; !threads.failed && i < profile_sample_count(profile); i++) {
        const struct stack stack = profile_stack(profile, samples[i].stack);
        int64_t weight = sample_weight(profile, &samples[i]);
        if (weight == 0)
            continue;
        struct thread_samples *thread = find_thread(&threads, &keys, &stack);
        if (thread && vector_add(&thread->samples, samples[i]))
            thread->total += weight;
        else
            threads.failed = true;
    }
    if (!threads.failed)
        vector_sort(&threads, largest_first);
    intern_free(&keys);
    free(samples);
    return threads;
}

void threads_free(struct threads *threads)
{
    for (size_t i = 0; i < threads->count; i++)
        vector_free(&threads->items[i].samples);
    vector_free(threads);
}
