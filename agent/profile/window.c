#include "profile/window.h"

#include "util/clock.h"
#include "util/limits.h"

#include <stdlib.h>
#include <string.h>

enum { BYTES_BETWEEN_ALLOCATION_SAMPLES = 100 << 10 };

void window_start(struct window *window, const struct settings *settings)
{
    const int64_t periods[PROFILE_KINDS] = {[PROFILE_CPU] = SECOND / settings->hertz,
                                            [PROFILE_WALL] = SECOND / settings->wall_hertz,
                                            [PROFILE_ALLOC] = BYTES_BETWEEN_ALLOCATION_SAMPLES,
                                            [PROFILE_HEAP] = BYTES_BETWEEN_ALLOCATION_SAMPLES,
                                            [PROFILE_LOCK] = 1,
                                            [PROFILE_EXCEPTION] = 1};
    int64_t start = now(CLOCK_REALTIME);
    *window = (struct window){.settings = settings};
    for (enum profile_kind kind = 0; kind < PROFILE_KINDS; kind++)
        window->profiles[kind] = (struct profile){.type = &profile_types[kind],
                                                  .catalog = &window->catalog,
                                                  .period = periods[kind],
                                                  .start_nanoseconds = start};
}

static bool is_full(const struct window *window)
{
    size_t bytes = catalog_bytes(&window->catalog);
    for (enum profile_kind kind = 0; kind < PROFILE_KINDS; kind++)
        bytes += profile_bytes(&window->profiles[kind]);
    return bytes >= (size_t)window->settings->most_megabytes << 20;
}

size_t window_name(struct window *window, const struct sample *sample, uint64_t stands_for,
                   uint32_t locations[DEEPEST_NAMED])
{
    catalog_set_closed(&window->catalog, is_full(window));
    size_t depth = stacks_name(&window->catalog, sample, locations);
    catalog_set_closed(&window->catalog, false);
    window->walks++;
    if (sample->end == JITUNWIND_END_TRUNCATED)
        limits_count(LIMIT_DEPTH, stands_for);
    return depth;
}

void window_add_frame(struct window *window, enum profile_kind kind, uint32_t location,
                      const double *values)
{
    const struct text *labels = &window->settings->labels;
    if (location)
        profile_add(
            &window->profiles[kind],
            &(struct stack){&location, 1, labels->bytes, labels->length, {values[0], values[1]}});
}

void window_add_incomplete(struct window *window, enum profile_kind kind, const char *reason,
                           const double *values)
{
    window_add_frame(window, kind, catalog_incomplete(&window->catalog, reason), values);
}

/* What stands for stacks that were refused is never refused itself. */
static bool is_bare(const struct window *window, const struct stack *stack)
{
    return stack->depth == 1 && stack->labels_size <= window->settings->labels.length;
}

void window_add(struct window *window, enum profile_kind kind, const struct stack *stack)
{
    struct profile *profile = &window->profiles[kind];
    bool was_full = is_full(window);
    profile_set_closed(profile, was_full && !is_bare(window, stack));
    bool was_added = stack->depth > 0 && profile_add(profile, stack);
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
    window_add_incomplete(window, kind, was_full ? "profile full" : "out of memory", stack->values);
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
                        struct stack stack, uint32_t *copies)
{
    uint32_t locations[DEEPEST_NAMED];
    catalog_set_closed(&window->catalog, is_full(window) && !is_bare(window, &stack));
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
    window_add(window, kind, &stack);
}

void window_merge(struct window *window, const struct window *later)
{
    uint32_t *copies = calloc(later->catalog.locations.count + 1, sizeof *copies);
    profile_clear(&window->profiles[PROFILE_HEAP]);
    for (enum profile_kind kind = 0; kind < PROFILE_KINDS; kind++) {
        for (uint32_t i = 0; i < later->profiles[kind].stacks.count; i++)
            merge_stack(window, kind, &later->catalog, profile_stack(&later->profiles[kind], i),
                        copies);
    }
    free(copies);
}

void window_advance(struct window *window)
{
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
