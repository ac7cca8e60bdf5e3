#include "profile/model/window.h"

#include "base/clock.h"
#include "base/log.h"
#include "profile/model/limits.h"

#include <stdlib.h>
#include <string.h>

enum { BYTES_BETWEEN_ALLOCATION_SAMPLES = 100 << 10 };

void window_start(struct window *window, struct window_options options)
{
    const int64_t periods[PROFILE_KINDS] = {[PROFILE_CPU] = SECOND / options.hertz,
                                            [PROFILE_WALL] = SECOND / options.wall_hertz,
                                            [PROFILE_ALLOC] = BYTES_BETWEEN_ALLOCATION_SAMPLES,
                                            [PROFILE_HEAP] = BYTES_BETWEEN_ALLOCATION_SAMPLES,
                                            [PROFILE_LOCK] = 1,
                                            [PROFILE_EXCEPTION] = 1};
    *window = (struct window){.options = options};
    for (enum profile_kind kind = 0; kind < PROFILE_KINDS; kind++)
        window->profiles[kind] = (struct profile){.type = &profile_types[kind],
                                                  .catalog = &window->catalog,
                                                  .period = periods[kind],
                                                  .pauses = &window->pauses};
    window_restart(window);
}

void window_restart(struct window *window)
{
    int64_t start = now(CLOCK_REALTIME);
    window->clock_offset = start - now(CLOCK_MONOTONIC);
    for (enum profile_kind kind = 0; kind < PROFILE_KINDS; kind++)
        window->profiles[kind].start_nanoseconds = start;
}

bool window_is_full(const struct window *window)
{
    size_t bytes = catalog_bytes(&window->catalog);
    for (enum profile_kind kind = 0; kind < PROFILE_KINDS; kind++)
        bytes += profile_bytes(&window->profiles[kind]);
    return bytes >= window->options.most_bytes;
}

/* Returns the interval of a sample that ends at a time by the monotonic clock. The live heap is a
 * state and not a run of events, so it has no times. */
static struct interval interval_until(const struct window *window, enum profile_kind kind,
                                      const double *values, int64_t time)
{
    if (!window->keeps_times || kind == PROFILE_HEAP)
        return (struct interval){0};
    bool is_duration = kind == PROFILE_WALL || kind == PROFILE_LOCK;
    int64_t length = is_duration ? rounded(values[profile_types[kind].value_count - 1]) : 0;
    int64_t end = (time ? time : now(CLOCK_MONOTONIC)) + window->clock_offset;
    return (struct interval){end - length, length};
}

static void add_incomplete(struct window *window, enum profile_kind kind, const char *reason,
                           const double *values, struct interval when)
{
    const struct text *labels = &window->options.labels;
    uint32_t location = catalog_incomplete(&window->catalog, reason);
    if (location)
        profile_add_at(
            &window->profiles[kind],
            &(struct stack){&location, 1, labels->bytes, labels->length, {values[0], values[1]}},
            when);
}

void window_add_incomplete(struct window *window, enum profile_kind kind, const char *reason,
                           const double *values)
{
    add_incomplete(window, kind, reason, values, interval_until(window, kind, values, 0));
}

/* A stack of one frame with no labels of its own stands for refused ones, so it is never refused.
 */
static bool is_bare(const struct window *window, const struct stack *stack)
{
    return stack->depth == 1 && stack->labels_size <= window->options.labels.length;
}

void window_add_during(struct window *window, enum profile_kind kind, const struct stack *stack,
                       struct interval when)
{
    struct profile *profile = &window->profiles[kind];
    bool was_full = window_is_full(window);
    profile_set_closed(profile, was_full && !is_bare(window, stack));
    bool was_added = stack->depth > 0 && profile_add_at(profile, stack, when);
    profile_set_closed(profile, false);
    if (was_added)
        return;
    if (was_full) {
        limits_count(LIMIT_PROFILE, samples_counted_as(kind, stack->values[0]));
        LOG_ONCE(LOG_WARN,
                 "the profile has reached JITUNWIND_MAX_MEGABYTES; new stacks are only counted");
    } else {
        LOG_ONCE(LOG_WARN, "out of memory: some samples have no stack");
    }
    add_incomplete(window, kind, was_full ? "profile full" : "out of memory", stack->values, when);
}

void window_add_at(struct window *window, enum profile_kind kind, const struct stack *stack,
                   int64_t time)
{
    window_add_during(window, kind, stack, interval_until(window, kind, stack->values, time));
}

void window_add(struct window *window, enum profile_kind kind, const struct stack *stack)
{
    window_add_at(window, kind, stack, 0);
}

void window_add_pause(struct window *window, int64_t start, int64_t end)
{
    const struct interval when = {start + window->clock_offset, end - start};
    if (window->keeps_times && end >= start)
        pauses_append(&window->pauses,
                      (struct pause){.when = when, .nanoseconds = when.length, .count = 1});
}

void window_close(struct window *window)
{
    int64_t end = now(CLOCK_REALTIME);
    for (struct profile *profile = window->profiles; profile < window->profiles + PROFILE_KINDS;
         profile++)
        profile->duration_nanoseconds =
            end > profile->start_nanoseconds ? end - profile->start_nanoseconds : 1;
}

/* copies has this window's id for each of the other's locations, or 0 if none is known yet. */
static void merge_stack(struct window *window, enum profile_kind kind, const struct catalog *from,
                        struct timed_stack sample, uint32_t *copies)
{
    struct stack stack = sample.stack;
    uint32_t *locations = calloc(stack.depth, sizeof *locations);
    if (!locations)
        stack.depth = 0;
    catalog_set_closed(&window->catalog, window_is_full(window) && !is_bare(window, &stack));
    for (size_t i = 0; i < stack.depth; i++) {
        uint32_t id = stack.locations[i];
        locations[i] =
            copies && copies[id] ? copies[id] : catalog_copy_location(&window->catalog, from, id);
        if (copies)
            copies[id] = locations[i];
        if (!locations[i])
            stack.depth = 0;
    }
    catalog_set_closed(&window->catalog, false);
    stack.locations = locations;
    window_add_during(window, kind, &stack, sample.when);
    free(locations);
}

void window_add_profile(struct window *window, enum profile_kind kind,
                        const struct profile *profile, stack_editor *edit, void *argument)
{
    uint32_t *copies = calloc(profile->catalog->locations.count + 1, sizeof *copies);
    int64_t *resolution = &window->profiles[kind].timeline.resolution;
    if (*resolution < profile->timeline.resolution)
        *resolution = profile->timeline.resolution;
    for (size_t i = 0; i < profile_sample_count(profile); i++) {
        struct timed_stack sample = profile_sample(profile, i);
        struct text storage = {0};
        if (edit)
            edit(argument, &sample.stack, &storage);
        merge_stack(window, kind, profile->catalog, sample, copies);
        text_free(&storage);
    }
    free(copies);
}

void window_merge(struct window *window, const struct window *later)
{
    profile_clear(&window->profiles[PROFILE_HEAP]);
    for (enum profile_kind kind = 0; kind < PROFILE_KINDS; kind++) {
        window_add_profile(window, kind, &later->profiles[kind], NULL, NULL);
        profile_add_facts(&window->profiles[kind], &later->profiles[kind].facts);
    }
}

void window_advance(struct window *window)
{
    text_free(&window->span_names);
    vector_free(&window->pauses);
    for (struct profile *profile = window->profiles; profile < window->profiles + PROFILE_KINDS;
         profile++) {
        profile_clear(profile);
        profile->start_nanoseconds += profile->duration_nanoseconds;
    }
}

void window_free(struct window *window)
{
    window_advance(window);
    catalog_free(&window->catalog);
}
