#include "profile/formats/html_samples.h"

#include "base/clock.h"
#include "profile/formats/merge_sort.h"
#include "profile/model/labels.h"

enum { MOST_SAMPLES = 400000, FEWEST_SLICES = 100, SLICE_GROWTH = 10 };

static uint32_t thread_of(struct html_stacks *stacks, const struct stack *stack)
{
    const char *id = labels_find(stack->labels, stack->labels_size, "thread_id");
    const char *name = labels_find(stack->labels, stack->labels_size, "thread_name");
    struct text both = {0};
    if (!id || !name)
        return id || name ? html_text(stacks, id ? id : name) : 0;
    text_format(&both, "%s (%s)", name, id);
    uint32_t number = html_text(stacks, text_string(&both));
    stacks->failed |= both.failed;
    text_free(&both);
    return number;
}

static struct html_slices slices_between(int64_t first, int64_t end)
{
    return (struct html_slices){first, end > first ? end - first : 1};
}

struct html_slices html_slices_of(const struct profile *profile, int64_t slice,
                                  struct interval when)
{
    int64_t start = profile_elapsed(profile, when.start);
    int64_t first = slice && start > 0 ? start / slice : 0;
    return slices_between(first, slice ? (start + when.length) / slice : 0);
}

static int by_all_but_value(const void *left, const void *right)
{
    const struct html_sample *a = left;
    const struct html_sample *b = right;
    if (a->stack != b->stack)
        return a->stack < b->stack ? -1 : 1;
    if (a->thread != b->thread)
        return a->thread < b->thread ? -1 : 1;
    if (a->when.first != b->when.first)
        return a->when.first < b->when.first ? -1 : 1;
    return (a->when.count > b->when.count) - (a->when.count < b->when.count);
}

/* Sorts the samples, and joins those that differ only in their values. */
static void join_alike(struct html_samples *samples)
{
    vector_merge_sort(&samples->sorted, by_all_but_value);
    struct html_sample *items = samples->sorted.items;
    size_t count = 0;
    for (size_t i = 0; i < samples->sorted.count; i++) {
        if (count > 0 && by_all_but_value(&items[count - 1], &items[i]) == 0)
            items[count - 1].value += items[i].value;
        else
            items[count++] = items[i];
    }
    samples->sorted.count = count;
}

static bool needs_longer_slices(const struct html_samples *samples, const struct profile *profile)
{
    return samples->sorted.count > MOST_SAMPLES && samples->slice &&
           profile->duration_nanoseconds / samples->slice / SLICE_GROWTH >= FEWEST_SLICES;
}

static void lengthen_slices(struct html_samples *samples)
{
    samples->slice *= SLICE_GROWTH;
    for (size_t i = 0; i < samples->sorted.count; i++) {
        struct html_slices *when = &samples->sorted.items[i].when;
        *when =
            slices_between(when->first / SLICE_GROWTH, (when->first + when->count) / SLICE_GROWTH);
    }
}

struct html_samples html_samples_of(const struct html_profile *shown, bool is_base,
                                    struct html_stacks *stacks)
{
    const struct profile *profile = is_base ? shown->base : shown->profile;
    size_t first_id = is_base ? shown->profile->stacks.count : 0;
    bool has_times = profile_has_times(profile) && !shown->base;
    struct html_samples samples = {.slice = has_times ? MILLISECOND : 0};
    for (size_t i = 0; !stacks->failed && i < profile_sample_count(profile); i++) {
        const struct timed_stack timed = profile_sample(profile, i);
        uint32_t id = stacks->ids.items[first_id + timed.number];
        double value = timed.stack.values[profile->type->value_count - 1];
        if (!id || value <= 0)
            continue;
        const struct html_sample sample = {
            id - 1, shown->base ? 0 : thread_of(stacks, &timed.stack),
            html_slices_of(profile, samples.slice, timed.when), value};
        (void)vector_add(&samples.sorted, sample);
    }
    for (join_alike(&samples); needs_longer_slices(&samples, profile); join_alike(&samples))
        lengthen_slices(&samples);
    return samples;
}
