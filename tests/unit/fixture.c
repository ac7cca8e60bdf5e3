#include "fixture.h"

#include "base/clock.h"

#include <criterion/criterion.h>
#include <string.h>

static struct fixture *current;

static const char *application(struct runtime *runtime)
{
    (void)runtime;
    return "fixture";
}

static const char *no_lock_frame(struct runtime *runtime)
{
    (void)runtime;
    return NULL;
}

static bool no_collector(const char *name)
{
    (void)name;
    return false;
}

static void no_events(struct runtime *runtime)
{
    (void)runtime;
}

static void start_no_events(struct runtime *runtime, const struct settings *settings)
{
    (void)runtime, (void)settings;
}

static void register_nothing(struct runtime *runtime, uint64_t address)
{
    (void)runtime, (void)address;
}

static struct collections_done collections_done(struct runtime *runtime)
{
    (void)runtime;
    return current->collections;
}

static bool is_alive(struct runtime *runtime, void *handle)
{
    (void)runtime;
    return *(bool *)handle;
}

static void destroy_handle(struct runtime *runtime, void *handle)
{
    (void)runtime, (void)handle;
    current->live_handles--;
}

static void add_up(struct output *output, const struct window *window)
{
    window_merge(&((struct fixture *)output)->total, window);
}

static bool has_ended(struct output *output)
{
    return ((struct fixture *)output)->should_end;
}

static void destroy(struct output *output)
{
    sem_post(&((struct fixture *)output)->destroyed);
}

struct fixture *fixture_create(char *const *environment)
{
    static struct fixture fixtures[4];
    struct fixture *fixture = current = current ? current + 1 : fixtures;
    fixture->output = (struct output){.write = add_up, .has_ended = has_ended, .destroy = destroy};
    fixture->runtime = (struct runtime){.library = (const void *)fixture_create,
                                        .unknown_code = "[runtime stub]",
                                        .application = application,
                                        .register_code_at = register_nothing,
                                        .is_collector_thread = no_collector,
                                        .start_events = start_no_events,
                                        .cancel_events = no_events,
                                        .stop_events = no_events,
                                        .unreported_lock_frame = no_lock_frame,
                                        .collections_done = collections_done,
                                        .is_alive = is_alive,
                                        .destroy_handle = destroy_handle};
    sem_init(&fixture->destroyed, 0, 0);
    settings_read(environment, &fixture->settings);
    window_start(&fixture->total, settings_window_options(&fixture->settings));
    fixture->session = session_create(&the_agent, &fixture->runtime, &fixture->settings);
    cr_assert_not_null(fixture->session);
    return fixture;
}

/* Its output comes last, so the others are done with when that is destroyed. */
void fixture_start(struct fixture *fixture)
{
    session_add_output(fixture->session, &fixture->output);
    session_start(fixture->session);
}

void fixture_end(struct fixture *fixture)
{
    fixture->should_end = true;
    sem_post(&the_agent.queue.wake);
    cr_assert(wait_for(&fixture->destroyed, 60 * SECOND));
}

void fixture_submit(enum profile_kind kind, double first, double second, void *handle)
{
    struct sample *sample = sample_begin(&the_agent, kind, first, second);
    cr_assert_not_null(sample);
    sample->handle = handle;
    sample->birth = (struct heap_birth){current->collections.any, false};
    current->live_handles += handle != NULL;
    sample_walk(&the_agent, sample, &(struct jitunwind_walk_options){0});
    sample_note_thread(&the_agent, sample);
    queue_submit(&the_agent.queue, sample);
}

double total_under(const struct profile *profile, const char *text)
{
    double total = 0;
    for (uint32_t number = 0; number < profile->stacks.count; number++) {
        struct stack stack = profile_stack(profile, number);
        bool has_frame = false;
        for (size_t i = 0; i < stack.depth; i++)
            has_frame |=
                strstr(catalog_text(profile->catalog,
                                    catalog_location_name(profile->catalog, stack.locations[i])),
                       text) != NULL;
        total += has_frame ? stack.values[profile->type->value_count - 1] : 0;
    }
    return total;
}
