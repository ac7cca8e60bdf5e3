/* Tests the samples' times and the pauses, and what becomes of them at their bounds. */
#include "base/clock.h"
#include "profile/formats/formats.h"
#include "profile/formats/pprof_reader.h"
#include "profile/model/comments.h"
#include "profile/model/window.h"

#include <criterion/criterion.h>

static struct profile *start(struct window *window)
{
    window_start(window, (struct window_options){.kinds = KIND_BIT(PROFILE_CPU),
                                                 .hertz = 100,
                                                 .wall_hertz = 10,
                                                 .most_bytes = SIZE_MAX});
    return &window->profiles[PROFILE_CPU];
}

/* Adds one sample of 10 ms. Each address makes another stack. */
static void add(struct window *window, uint64_t address, int64_t elapsed)
{
    uint32_t location = catalog_location(&window->catalog, address, 0, "Work", "");
    window_add_during(
        window, PROFILE_CPU, &(struct stack){&location, 1, NULL, 0, {1, 1e7}},
        (struct interval){window->profiles[PROFILE_CPU].start_nanoseconds + elapsed, 0});
}

static double count_between(const struct profile *profile, uint32_t stack, int64_t from, int64_t to)
{
    double count = 0;
    for (size_t i = 0; i < profile_sample_count(profile); i++) {
        struct timed_stack sample = profile_sample(profile, i);
        if (sample.number == stack)
            count += sample.stack.values[0] * interval_clip(&sample.when,
                                                            profile->start_nanoseconds + from,
                                                            profile->start_nanoseconds + to);
    }
    return count;
}

static bool mentions(const struct profile *profile, const char *words)
{
    struct text comments = {0};
    comments_add_facts(&comments, profile);
    bool is_found = strstr(text_string(&comments), words) != NULL;
    text_free(&comments);
    return is_found;
}

Test(timeline, past_its_bound_it_loses_resolution_and_says_so_but_keeps_every_value)
{
    enum { SAMPLES = 2 * MOST_EXTRA_TIMES, STALL_START = 100000, STALL_END = 102000 };
    struct window window;
    const struct profile *profile = start(&window);
    for (int64_t i = 0; i < SAMPLES; i++) {
        add(&window, i >= STALL_START && i < STALL_END, i * MILLISECOND);
        if (i + 1 == MOST_EXTRA_TIMES)
            cr_expect(profile->timeline.resolution == 0 && !mentions(profile, "limit"));
        if (profile_sample_count(profile) > profile->stacks.count + MOST_EXTRA_TIMES)
            cr_assert_fail("the timeline has outgrown its bound");
    }
    cr_expect_eq(profile->timeline.resolution, 10 * MILLISECOND);
    cr_expect(mentions(profile, "times are good to 0.010 s"));
    cr_expect_eq(count_between(profile, 0, 0, SAMPLES * MILLISECOND),
                 SAMPLES - (STALL_END - STALL_START));
    cr_expect_eq(count_between(profile, 1, STALL_START * MILLISECOND, STALL_END * MILLISECOND),
                 STALL_END - STALL_START);
    cr_expect_leq(count_between(profile, 0, STALL_START * MILLISECOND, STALL_END * MILLISECOND), 0);
    window_free(&window);
}

Test(timeline, stacks_that_all_differ_keep_their_own_times)
{
    struct timeline timeline = {0};
    for (uint32_t i = 0; i < 2 * MOST_EXTRA_TIMES; i++)
        timeline_add(&timeline, (struct timeline_entry){{SECOND + i, 0}, {1}, i}, i + 1);
    cr_expect_eq(timeline.resolution, 0);
    cr_expect_eq(timeline.entries.count, (size_t)2 * MOST_EXTRA_TIMES);
    vector_free(&timeline.entries);
}

Test(timeline, a_wait_lies_before_its_sample_and_a_range_gets_its_share)
{
    struct window window;
    start(&window);
    const struct profile *locks = &window.profiles[PROFILE_LOCK];
    uint32_t location = catalog_location(&window.catalog, 0, 0, "Wait", "");
    window.keeps_times = true;
    window_add_at(&window, PROFILE_LOCK, &(struct stack){&location, 1, NULL, 0, {1, 2e9}},
                  locks->start_nanoseconds - window.clock_offset + 5 * SECOND);
    cr_expect_eq(count_between(locks, 0, 0, 3 * SECOND), 0);
    cr_expect_eq(count_between(locks, 0, 3 * SECOND, 5 * SECOND), 1);
    cr_expect_eq(count_between(locks, 0, 4 * SECOND, 9 * SECOND), 0.5);
    window_free(&window);
}

Test(timeline, a_window_that_is_not_for_the_command_keeps_no_times)
{
    struct window window;
    const struct profile *profile = start(&window);
    uint32_t location = catalog_location(&window.catalog, 0, 0, "Work", "");
    window_add_at(&window, PROFILE_CPU, &(struct stack){&location, 1, NULL, 0, {1, 1e7}}, SECOND);
    window_add_pause(&window, SECOND, 2 * SECOND);
    cr_expect(profile->stacks.count == 1 && !profile_has_times(profile));
    cr_expect_eq(window.pauses.count, 0);
    window_free(&window);
}

Test(timeline, pprof_keeps_times_pauses_and_the_total_of_fractions)
{
    struct window window;
    struct profile *profile = start(&window);
    struct text file = {0};
    struct saved_profile saved;
    uint32_t location = catalog_location(&window.catalog, 0, 0, "Work", "");
    for (int64_t i = 0; i < 1000; i++)
        profile_add_at(profile, &(struct stack){&location, 1, NULL, 0, {0.25, 1}},
                       (struct interval){profile->start_nanoseconds + i * SECOND, 0});
    const struct pause pause = {{profile->start_nanoseconds + 7, 50}, 30, 2, 99};
    pauses_append(&window.pauses, pause);
    profile->timeline.resolution = SECOND;
    format_pprof(profile, &file);
    cr_assert(saved_parse(span_of(&file), NULL, &saved));
    cr_expect_eq(count_between(&saved.profile, 0, 0, 1000 * SECOND), 250);
    cr_expect_eq(count_between(&saved.profile, 0, 100 * SECOND, 200 * SECOND), 25);
    cr_expect_eq(saved.profile.timeline.resolution, SECOND);
    cr_assert_eq(saved.pauses.count, 1);
    cr_expect_arr_eq(saved.pauses.items, &pause, sizeof pause);
    saved_free(&saved);
    text_free(&file);
    window_free(&window);
}

Test(pauses, past_their_bound_short_ones_are_joined_and_the_totals_stay)
{
    enum { COUNT = 5 * MOST_PAUSES, LONG_ONE = 1234, SHORT = 1000 };
    struct pauses pauses = {0};
    int64_t time = SECOND;
    for (int32_t i = 0; i < COUNT; i++) {
        int64_t length = i == LONG_ONE ? 2 * SECOND : SHORT;
        pauses_append(&pauses, (struct pause){{time, length}, length, 1, 10 + i % 2});
        time += length + MILLISECOND;
    }
    const struct pause_totals totals = pauses_total(&pauses);
    cr_expect_leq(pauses.count, MOST_PAUSES);
    cr_expect_eq(totals.count, COUNT);
    cr_expect_eq(totals.nanoseconds, 2 * SECOND + (int64_t)(COUNT - 1) * SHORT);
    cr_expect_eq(totals.longest, 2 * SECOND);
    uint32_t of_first_process = 0;
    for (size_t i = 0; i < pauses.count; i++)
        of_first_process += pauses.items[i].pid == 10 ? pauses.items[i].count : 0;
    cr_expect_eq(of_first_process, COUNT / 2);
    vector_free(&pauses);
}

/* Adds a sample in which `name` is inlined into a caller of its own. */
static void add_inlined(struct window *window, const char *name, const char *caller,
                        const char *file)
{
    uint32_t frames[2];
    frames[1] = catalog_frame(&window->catalog,
                              &(struct frame_description){.name = caller, .file = file, .line = 1});
    frames[0] = catalog_frame(
        &window->catalog,
        &(struct frame_description){.name = name, .line = 2, .inlined_into = frames[1]});
    window_add(window, PROFILE_CPU, &(struct stack){frames, 2, NULL, 0, {1, 1e7}});
}

Test(inlining, a_frame_whose_caller_was_filtered_out_does_not_get_it_back)
{
    struct window window;
    struct profile *profile = start(&window);
    struct text file = {0};
    struct text folded = {0};
    struct saved_profile saved;
    add_inlined(&window, "Inner", "Outer", "a.cs");
    uint32_t inner = profile_stack(profile, 0).locations[0];
    profile_add(profile, &(struct stack){&inner, 1, NULL, 0, {3, 3e7}});
    format_pprof(profile, &file);
    cr_assert(saved_parse(span_of(&file), NULL, &saved));
    format_folded(&saved.profile, &folded);
    cr_expect_str_eq(folded.bytes, "Outer;Inner 1\nInner 3\n");
    saved_free(&saved);
    text_free(&file);
    text_free(&folded);
    window_free(&window);
}
