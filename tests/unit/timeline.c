/* Tests the samples' times and the pauses, and what becomes of them at their bounds. */
#include "base/clock.h"
#include "profile/formats/formats.h"
#include "profile/formats/gzip.h"
#include "profile/formats/pprof_reader.h"
#include "profile/model/comments.h"
#include "profile/model/window.h"
#include "profile/push/halve.h"
#include "profile/push/push.h"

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

static double count_between(const struct profile *profile, uint64_t address, int64_t from,
                            int64_t to)
{
    double count = 0;
    for (size_t i = 0; i < profile_sample_count(profile); i++) {
        struct timed_stack sample = profile_sample(profile, i);
        if (catalog_describe(profile->catalog, sample.stack.locations[0]).address == address)
            count += sample.stack.values[0] * interval_clip(&sample.when,
                                                            profile->start_nanoseconds + from,
                                                            profile->start_nanoseconds + to);
    }
    return count;
}

static bool mentions(const struct profile *profile, const char *words)
{
    struct text comments = {0};
    comments_add_resolution(&comments, profile);
    bool is_found = strstr(text_string(&comments), words) != NULL;
    text_free(&comments);
    return is_found;
}

/* Eight busy threads for ten minutes, with thousands of rare stacks. Stack 0 is the hottest, except
 * for two seconds in which it gives way to stack 1. */
Test(timeline, past_its_bound_it_keeps_every_value_and_a_stall_and_says_what_it_lost)
{
    enum { SAMPLES = 480000, PER_SECOND = 800, RARE_STACKS = 5000, STALL = 100 };
    struct window window;
    const struct profile *profile = start(&window);
    double hottest = 0;
    for (int64_t i = 0; i < SAMPLES; i++) {
        int64_t time = i * SECOND / PER_SECOND;
        bool is_stalled = time >= STALL * SECOND && time < (STALL + 2) * SECOND;
        uint64_t address = i % 4 ? 2 + (uint64_t)(i * i % 1000003 % RARE_STACKS) : is_stalled;
        hottest += address == 0;
        add(&window, address, time);
        if (i + 1 == MOST_EXTRA_TIMES)
            cr_expect(profile->timeline.resolution == 0 && !mentions(profile, "limit"));
        if (profile_sample_count(profile) > 2 * profile->stacks.count + MOST_EXTRA_TIMES)
            cr_assert_fail("the timeline has outgrown its bound");
    }
    cr_expect(mentions(profile, "most times are good to"));
    cr_expect_float_eq(count_between(profile, 0, 0, 600 * SECOND), hottest, 0.001);
    cr_expect_float_eq(count_between(profile, 1, STALL * SECOND, (STALL + 2) * SECOND), 400, 0.001);
    cr_expect_lt(count_between(profile, 0, STALL * SECOND, (STALL + 2) * SECOND), 20);
    window_free(&window);
}

Test(timeline, a_blocked_threads_intervals_are_joined_first)
{
    struct timeline timeline = {0};
    for (int64_t i = 1; i <= MOST_EXTRA_TIMES; i++) {
        timeline_add(&timeline, (struct timeline_entry){{i * SECOND, SECOND}, {SECOND}, 0}, 2);
        if (i % 100 == 0)
            timeline_add(&timeline, (struct timeline_entry){{i * SECOND, 1000}, {1000}, 1}, 2);
    }
    size_t brief = 0;
    for (size_t i = 0; i < timeline.entries.count; i++)
        brief += timeline.entries.items[i].when.length == 1000;
    cr_expect_eq(timeline.resolution, 0);
    cr_expect_eq(brief, MOST_EXTRA_TIMES / 100);
    cr_expect_lt(timeline.entries.count, MOST_EXTRA_TIMES / 10);
    vector_free(&timeline.entries);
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

Test(inlining, each_half_of_a_push_has_its_whole_frames_and_only_its_own_files)
{
    static const char *const callers[] = {"First", "Second"};
    static const char *const files[] = {"first.cs", "second.cs"};
    struct window window;
    const struct profile *profile = start(&window);
    struct text pprof = {0};
    struct text body = {0};
    struct text halves[2] = {0};
    for (size_t i = 0; i < 2; i++)
        add_inlined(&window, "Inner", callers[i], files[i]);
    format_pprof(profile, &pprof);
    push_wrap(NULL, 0, &pprof, &body);
    cr_assert(halve_request(&body, halves));
    for (size_t i = 0; i < 2; i++) {
        Push__Request *request =
            push__request__unpack(NULL, halves[i].length, (uint8_t *)halves[i].bytes);
        const ProtobufCBinaryData packed = request->series[0]->samples[0]->raw_profile;
        struct text plain = {0};
        struct saved_profile saved;
        cr_assert(gzip_expand(packed.data, packed.len, SIZE_MAX, &plain));
        cr_expect(!span_holds(span_of(&plain), files[1 - i]));
        cr_assert(saved_parse(span_of(&plain), NULL, &saved));
        const struct stack stack = profile_stack(&saved.profile, 0);
        cr_assert_eq(stack.depth, 2);
        const struct frame_description outer = catalog_describe(&saved.catalog, stack.locations[1]);
        cr_expect_eq(catalog_describe(&saved.catalog, stack.locations[0]).inlined_into,
                     stack.locations[1]);
        cr_expect_str_eq(outer.name, callers[i]);
        cr_expect_str_eq(outer.file, files[i]);
        saved_free(&saved);
        text_free(&plain);
        push__request__free_unpacked(request, NULL);
        text_free(&halves[i]);
    }
    text_free(&pprof);
    text_free(&body);
    window_free(&window);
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
