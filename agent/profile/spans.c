#include "profile/spans.h"

#include "profile/labels.h"
#include "sampling/context.h"

#include <pthread.h>
#include <string.h>

enum { MOST_BYTES = 4 << 20 };

struct renames {
    struct intern_table ids; /* the value is an id in names */
    struct intern_table names;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct renames pending;

void spans_rename(const char *id, const char *name)
{
    struct text valid = {0};
    text_add_valid(&valid, name, LONGEST_LABEL_VALUE);
    pthread_mutex_lock(&lock);
    if (valid.length > 0 && pending.ids.bytes + pending.names.bytes < MOST_BYTES) {
        int32_t number = intern(&pending.ids, id, strlen(id));
        if (number != INTERN_FAILED)
            pending.ids.entries[number].value =
                intern_id(&pending.names, valid.bytes, valid.length);
    }
    pthread_mutex_unlock(&lock);
    text_free(&valid);
}

static const char *final_name(struct renames *renames, const struct stack *stack)
{
    const char *id = labels_find(stack->labels, stack->labels_size, "span_id");
    int32_t number = id ? intern(&renames->ids, id, strlen(id)) : INTERN_FAILED;
    uint64_t name = number == INTERN_FAILED ? 0 : renames->ids.entries[number].value;
    return name ? renames->names.entries[name - 1].key : NULL;
}

static void apply(struct renames *renames, struct profile *profile)
{
    struct profile renamed = {.type = profile->type,
                              .catalog = profile->catalog,
                              .period = profile->period,
                              .start_nanoseconds = profile->start_nanoseconds,
                              .duration_nanoseconds = profile->duration_nanoseconds};
    bool is_whole = true;
    for (uint32_t i = 0; is_whole && i < profile->stacks.count; i++) {
        struct stack stack = profile_stack(profile, i);
        struct text labels = {0};
        const char *name = final_name(renames, &stack);
        if (name && labels_find(stack.labels, stack.labels_size, "span_name")) {
            text_add_bytes(&labels, stack.labels, stack.labels_size);
            labels_replace(&labels, "span_name", name);
            stack.labels = labels.bytes;
            stack.labels_size = labels.length;
        }
        is_whole = !labels.failed && profile_add(&renamed, &stack);
        text_free(&labels);
    }
    profile_clear(is_whole ? profile : &renamed);
    if (is_whole)
        *profile = renamed;
}

void spans_apply(struct profile *profiles, size_t count)
{
    for (size_t i = 0; i < SPAN_MARKS; i++) /* relaxed, as when they are set */
        atomic_store_explicit(&span_marks[i], 0, memory_order_relaxed);
    pthread_mutex_lock(&lock);
    struct renames renames = pending;
    pending = (struct renames){0};
    pthread_mutex_unlock(&lock);
    renames.ids.is_closed = true;
    for (size_t i = 0; renames.ids.count > 0 && i < count; i++)
        apply(&renames, &profiles[i]);
    intern_free(&renames.ids);
    intern_free(&renames.names);
}
