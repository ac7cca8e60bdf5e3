#include "agent/session/worker.h"

#include "agent/samplers/cpu/cpu.h"
#include "agent/samplers/cpu/late_threads.h"
#include "agent/samplers/cpu/ledger.h"
#include "agent/samplers/cpu/timers.h"
#include "agent/samplers/events/heap.h"
#include "agent/samplers/wall/wall.h"
#include "agent/session/code_history.h"
#include "agent/session/sample_labels.h"
#include "agent/session/spans.h"
#include "agent/session/stacks.h"
#include "agent/settings/settings.h"
#include "profile/model/limits.h"
#include "profile/symbols/libraries.h"

enum { MOST_NAME_BYTES_KEPT = 3 << 20 };

static bool is_on(const struct window *window, enum profile_kind kind)
{
    return window->settings->kinds & KIND_BIT(kind);
}

static double periods_in(const struct window *window, int64_t nanoseconds)
{
    return (double)nanoseconds / (double)window->profiles[PROFILE_CPU].period;
}

static void add_unsampled(void *argument, const struct unsampled_thread *thread,
                          enum unsampled_cause cause, int64_t nanoseconds)
{
    struct window *window = argument;
    struct text labels = {0};
    if (!window)
        return;
    uint32_t location = catalog_location(&window->catalog, 0, 0, unsampled_frame(cause), "");
    sample_labels_add(&labels, window->settings, NULL, NULL, false);
    sample_labels_add_thread(&labels, window->settings, thread->id, thread->name);
    const struct stack stack = {&location,
                                location != 0,
                                labels.bytes,
                                labels.length,
                                {periods_in(window, nanoseconds), (double)nanoseconds}};
    window_add(window, PROFILE_CPU, &stack);
    text_free(&labels);
}

/* Time from a pause is left out, and so is the rest of the turn that the pause fell in. */
static void collect_unsampled(struct window *window, bool is_last)
{
    if (!(window->settings->kinds & TIMED_KINDS))
        return;
    bool is_wanted = !(samples_take_pauses() & KIND_BIT(PROFILE_CPU)) && is_on(window, PROFILE_CPU);
    int64_t used = ledger_take_used();
    latecomers_give_up(is_last);
    unsampled_drain(add_unsampled, is_wanted ? window : NULL);
    struct profile_facts *facts = &window->profiles[PROFILE_CPU].facts;
    *(is_wanted ? &facts->cpu_used : &facts->cpu_paused) += used;
}

static void add_sample(void *argument, const struct sample *sample)
{
    struct window *window = argument;
    uint32_t locations[DEEPEST_NAMED];
    struct text labels = {0};
    sample_labels_add(&labels, window->settings, NULL, &sample->context, true);
    sample_labels_add_thread(&labels, window->settings, sample->thread, sample->thread_name);
    int64_t late = sample->kind == PROFILE_CPU ? latecomers_take(sample->thread) : 0;
    double count = sample->values[0] + periods_in(window, late);
    const struct stack stack = {
        locations,
        stacks_name(window, sample, samples_counted_as(sample->kind, count), locations),
        labels.bytes,
        labels.length,
        {count, sample->values[1] + (double)late}};
    if (sample->is_wanted) {
        window_add(window, sample->kind, &stack);
        stacks_count(&window->profiles[sample->kind], sample);
    }
    if (sample->kind == PROFILE_CPU)
        timers_note_sample(sample->thread, (int64_t)stack.values[1]);
    if (sample->kind == PROFILE_CPU)
        wall_add_running(window, sample, &stack);
    if (sample->handle)
        heap_track(window, sample, &stack);
    text_free(&labels);
}

void collect_samples(struct window *window)
{
    heap_sweep();
    libraries_update();
    samples_drain(add_sample, window);
    registered_forget_names();
    libraries_forget_unloaded();
    collect_unsampled(window, false);
    for (enum profile_kind kind = 0; kind < PROFILE_KINDS; kind++) {
        double values[MOST_VALUES];
        if (!samples_take_dropped(kind, values))
            continue;
        limits_count(LIMIT_QUEUE, samples_counted_as(kind, values[0]));
        if (is_on(window, kind))
            window_add_incomplete(window, kind, "queue full", values);
    }
}

void collect_rest(struct window *window, bool is_last)
{
    collect_samples(window);
    if (window->settings->kinds & TIMED_KINDS)
        cpu_settle(is_last);
    collect_unsampled(window, is_last);
    wall_settle(window, is_last);
    heap_add_live(window);
    window_close(window);
    spans_apply(window);
}

void collect_end_period(struct window *window)
{
    size_t most_bytes = (size_t)window->settings->most_megabytes << 20;
    size_t bytes = catalog_bytes(&window->catalog);
    spans_clear_marks();
    samples_give_back_memory();
    if (!stacks_are_mostly_unused() && bytes < MOST_NAME_BYTES_KEPT && bytes < most_bytes / 2)
        return;
    struct catalog old = window->catalog;
    window->catalog = (struct catalog){0};
    stacks_forget();
    heap_move_stacks(&window->catalog, &old);
    wall_move_stacks(&window->catalog, &old);
    catalog_free(&old);
}

void collect_stop(struct window *window)
{
    heap_forget_all();
    wall_forget_all();
    libraries_forget_all();
    stacks_forget();
    window_free(window);
}
