#include "profile/formats/html_samples.h"

#include "base/clock.h"
#include "profile/model/labels.h"

enum { MOST_SAMPLES = 400000, FEWEST_SLICES = 100, SLICE_GROWTH = 10 };

/* What the page needs to know of each of the profile's stacks. */
struct source {
    bool is_shown;
    uint32_t stack;
    uint32_t thread;
};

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

struct html_slices html_slices_of(const struct profile *profile, int64_t slice,
                                  struct interval when)
{
    int64_t start = profile_elapsed(profile, when.start);
    int64_t first = slice && start > 0 ? start / slice : 0;
    int64_t end = slice ? (start + when.length) / slice : 0;
    return (struct html_slices){first, end > first ? end - first : 1};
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

/* Replaces the samples with the profile's, and joins those that differ only in their values. */
static void collect(struct html_samples *samples, const struct profile *profile,
                    const struct source *sources)
{
    samples->sorted.count = 0;
    for (size_t i = 0; i < profile_sample_count(profile); i++) {
        const struct timed_stack timed = profile_sample(profile, i);
        const struct source *source = &sources[timed.number];
        const struct html_sample sample = {source->stack, source->thread,
                                           html_slices_of(profile, samples->slice, timed.when),
                                           timed.stack.values[profile->type->value_count - 1]};
        if (source->is_shown && sample.value > 0)
            (void)vector_add(&samples->sorted, sample);
    }
    vector_sort(&samples->sorted, by_all_but_value);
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

struct html_samples html_samples_of(const struct html_profile *shown, bool is_base,
                                    struct html_stacks *stacks)
{
    const struct profile *profile = is_base ? shown->base : shown->profile;
    uint32_t first_source = is_base ? shown->profile->stacks.count : 0;
    struct source *sources = calloc(profile->stacks.count + 1, sizeof *sources);
    struct html_samples samples = {.sorted.failed = !sources,
                                   .slice = profile_has_times(profile) && !shown->base ? MILLISECOND
                                                                                       : 0};
    if (!sources)
        return samples;
    for (size_t i = 0; i < stacks->sorted.count; i++) {
        const struct html_stack *stack = &stacks->sorted.items[i];
        uint32_t number = stack->source - first_source;
        if (stack->source < first_source || number >= profile->stacks.count)
            continue;
        const struct stack original = profile_stack(profile, number);
        sources[number] =
            (struct source){true, stack->number, shown->base ? 0 : thread_of(stacks, &original)};
    }
    collect(&samples, profile, sources);
    while (needs_longer_slices(&samples, profile)) {
        samples.slice *= SLICE_GROWTH;
        collect(&samples, profile, sources);
    }
    free(sources);
    return samples;
}
