#include "profile/queries/filter.h"

#include "profile/model/labels.h"

#include <string.h>

enum { DECIMAL = 10 };

static bool has_marked_frame(const struct stack *stack, const bool *marks)
{
    for (size_t i = 0; i < stack->depth; i++) {
        if (marks[stack->locations[i]])
            return true;
    }
    return false;
}

/* pprof lets a sample have several values for one label, and any of them may match. */
static bool passes(const struct stack *stack, const struct label_test *test)
{
    const struct label_key key = test->key;
    if (!*test->value)
        return !*key_value(stack, key.name);
    for (struct label label = {0}; label_next(stack->labels, stack->labels_size, &label);) {
        if (strcmp(label.value, test->value) == 0 &&
            (strcmp(label.name, key.name) == 0 || (key.id && strcmp(label.name, key.id) == 0)))
            return true;
    }
    return false;
}

static bool passes_one_for(const struct filter *filter, const struct stack *stack, const char *name)
{
    for (size_t i = 0; i < filter->label_count; i++) {
        if (strcmp(filter->labels[i].key.name, name) == 0 && passes(stack, &filter->labels[i]))
            return true;
    }
    return false;
}

static bool is_selected(const struct filter *filter, const struct stack *stack)
{
    for (size_t i = 0; i < filter->label_count; i++) {
        if (!passes_one_for(filter, stack, filter->labels[i].key.name))
            return false;
    }
    return (!filter->focus || has_marked_frame(stack, filter->focus)) &&
           (!filter->ignore || !has_marked_frame(stack, filter->ignore));
}

struct interval filter_range(const struct filter *filter, const struct profile *whole)
{
    int64_t duration = whole->duration_nanoseconds;
    int64_t from = filter->from < duration ? filter->from : duration;
    int64_t to = filter->to < duration ? filter->to : duration;
    return (struct interval){whole->start_nanoseconds + from, to - from};
}

/* A filter on labels may leave out whole processes, and their pauses go with them. */
static void drop_other_processes(struct selection *selection)
{
    struct pauses *pauses = &selection->pauses;
    struct intern_table pids = {0};
    size_t kept = 0;
    for (uint32_t i = 0; i < selection->profile.stacks.count; i++) {
        const struct stack stack = profile_stack(&selection->profile, i);
        int32_t pid = (int32_t)strtol(key_value(&stack, "pid"), NULL, DECIMAL);
        pauses->failed |= intern(&pids, &pid, sizeof pid) == INTERN_FAILED;
    }
    for (size_t i = 0; i < pauses->count; i++) {
        int32_t pid = pauses->items[i].pid;
        if (pid == 0 || intern_find(&pids, &pid, sizeof pid))
            pauses->items[kept++] = pauses->items[i];
    }
    pauses->count = kept;
    intern_free(&pids);
}

bool filter_apply(const struct filter *filter, const struct profile *whole, double scale,
                  struct selection *selection)
{
    const struct interval range = filter_range(filter, whole);
    /* An open end also takes the samples that lie just outside the stated duration. */
    int64_t from = filter->from > 0 ? range.start : 0;
    int64_t to = filter->to < whole->duration_nanoseconds ? interval_end(range) : INT64_MAX;
    *selection = (struct selection){.profile = {.type = whole->type,
                                                .catalog = whole->catalog,
                                                .period = whole->period,
                                                .start_nanoseconds = range.start,
                                                .duration_nanoseconds = range.length,
                                                .timeline.resolution = whole->timeline.resolution,
                                                .pauses = &selection->pauses}};
    for (size_t i = 0; i < profile_sample_count(whole); i++) {
        struct timed_stack sample = profile_sample(whole, i);
        double share = interval_clip(&sample.when, from, to);
        if (share <= 0 || !is_selected(filter, &sample.stack))
            continue;
        for (size_t value = 0; value < MOST_VALUES; value++)
            sample.stack.values[value] *= share * scale;
        if (!profile_add_at(&selection->profile, &sample.stack, sample.when))
            return false;
    }
    pauses_add_between(&selection->pauses, whole->pauses, from, to);
    if (filter->label_count > 0)
        drop_other_processes(selection);
    return !selection->pauses.failed;
}

void selection_free(struct selection *selection)
{
    profile_clear(&selection->profile);
    vector_free(&selection->pauses);
}
