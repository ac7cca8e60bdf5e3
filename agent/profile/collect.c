#include "profile/collect.h"

#include "profile/heap.h"
#include "profile/registered.h"
#include "profile/sample_labels.h"
#include "profile/spans.h"
#include "profile/wall.h"
#include "sampling/latecomers.h"
#include "sampling/unsampled.h"
#include "util/limits.h"

enum { MOST_NAME_BYTES_KEPT = 3 << 20 };

static bool is_on(const struct window *window, enum profile_kind kind)
{
    return window->settings->kinds & KIND_BIT(kind);
}

static double cpu_time_of(const struct window *window, double periods)
{
    return periods * (double)window->profiles[PROFILE_CPU].period;
}

static void add_unsampled(struct window *window, bool is_end)
{
    bool is_wanted = is_on(window, PROFILE_CPU) && !samples_is_paused(PROFILE_CPU);
    double periods = latecomers_take_unsampled(is_end);
    if (periods > 0 && is_wanted)
        window_add_incomplete(window, PROFILE_CPU, "no sample",
                              (const double[]){periods, cpu_time_of(window, periods)});
    for (enum unsampled_cause cause = 0; cause < UNSAMPLED_CAUSES; cause++) {
        periods = (double)unsampled_take(cause, window->profiles[PROFILE_CPU].period);
        if (periods > 0 && is_wanted)
            window_add_frame(window, PROFILE_CPU,
                             catalog_location(&window->catalog, 0, 0, unsampled_frame(cause), ""),
                             (const double[]){periods, cpu_time_of(window, periods)});
    }
}

static void add_sample(void *argument, const struct sample *sample)
{
    struct window *window = argument;
    uint32_t locations[DEEPEST_NAMED];
    struct text labels = {0};
    sample_labels_add(&labels, window->settings, NULL, &sample->context, true);
    double late = sample->kind == PROFILE_CPU ? latecomers_take(sample->thread) : 0;
    uint64_t stands_for = samples_counted_as(sample->kind, sample->values[0] + late);
    const struct stack stack = {
        locations,
        window_name(window, sample, stands_for, locations),
        labels.bytes,
        labels.length,
        {sample->values[0] + late, sample->values[1] + cpu_time_of(window, late)}};
    if (sample->is_wanted)
        window_add(window, sample->kind, &stack);
    if (sample->kind == PROFILE_CPU)
        wall_add_running(window, sample, &stack);
    if (sample->handle)
        heap_track(window, sample, &stack);
    text_free(&labels);
}

void collect_samples(struct window *window)
{
    heap_sweep();
    samples_drain(add_sample, window);
    registered_forget_names();
    add_unsampled(window, false);
    for (enum profile_kind kind = 0; kind < PROFILE_KINDS; kind++) {
        double values[MOST_VALUES];
        if (!samples_take_dropped(kind, values))
            continue;
        limits_count(LIMIT_QUEUE, samples_counted_as(kind, values[0]));
        if (is_on(window, kind))
            window_add_incomplete(window, kind, "queue full", values);
    }
}

void collect_rest(struct window *window, bool is_end)
{
    collect_samples(window);
    add_unsampled(window, is_end);
    wall_settle(window, is_end);
    heap_add_live(window);
    window_close(window);
    spans_apply(window->profiles, PROFILE_KINDS);
}

void collect_next(struct window *window)
{
    size_t most_bytes = (size_t)window->settings->most_megabytes << 20;
    size_t bytes = catalog_bytes(&window->catalog);
    window_advance(window);
    samples_give_back_memory();
    if (!stacks_are_mostly_unused() && bytes < MOST_NAME_BYTES_KEPT && bytes < most_bytes / 2)
        return;
    struct catalog old = window->catalog;
    window->catalog = (struct catalog){0};
    stacks_forget();
    heap_move_stacks(&window->catalog, &old);
    catalog_free(&old);
}

void collect_stop(struct window *window)
{
    heap_forget_all();
    stacks_forget();
    window_free(window);
}
