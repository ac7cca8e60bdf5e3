/* Tests the profile model and its file formats. */
#include "base/log.h"
#include "profile/formats/formats.h"
#include "profile/formats/pprof_reader.h"
#include "profile/model/labels.h"
#include "profile/model/limits.h"
#include "profile/model/span_names.h"
#include "profile/model/window.h"

#include <criterion/criterion.h>

/* A label list and its size, from a string literal. */
#define LABELS(list) list, sizeof(list)

enum { ROOMY = 1 << 20 };

static struct profile *start(struct window *window, size_t most_bytes)
{
    log_threshold = LOG_OFF;
    window_start(window, (struct window_options){.kinds = KIND_BIT(PROFILE_CPU),
                                                 .hertz = 100,
                                                 .wall_hertz = 10,
                                                 .most_bytes = most_bytes});
    return &window->profiles[PROFILE_CPU];
}

/* Adds samples of 10 ms each, in which Main calls a method. */
static void add(struct window *window, const char *method, uint64_t address, double count,
                const char *labels, size_t labels_size)
{
    const uint32_t locations[] = {catalog_location(&window->catalog, address, 0, method, ""),
                                  catalog_location(&window->catalog, 0, 0, "Main", "")};
    window_add(window, PROFILE_CPU,
               &(struct stack){locations, 2, labels, labels_size, {count, count * 1e7}});
}

static void expect_folded(const struct profile *profile, const char *expected)
{
    struct text file = {0};
    format_folded(profile, &file);
    cr_expect_str_eq(text_string(&file), expected);
    text_free(&file);
}

static const char *label_of(const struct profile *profile, uint32_t number, const char *name)
{
    const struct stack stack = profile_stack(profile, number);
    const char *value = labels_find(stack.labels, stack.labels_size, name);
    return value ? value : "(none)";
}

Test(profile, equal_stacks_add_up_and_folded_ignores_addresses_and_labels)
{
    struct window window;
    const struct profile *profile = start(&window, ROOMY);
    add(&window, "Work", 1, 1, NULL, 0);
    add(&window, "Work", 1, 2, NULL, 0);
    add(&window, "Work", 2, 0.4, NULL, 0);
    add(&window, "Work", 1, 0.4, LABELS("user\0ann"));
    add(&window, "a;b\nc", 3, 1, NULL, 0);
    add(&window, "Rare", 4, 0.25, NULL, 0);
    cr_expect_eq(profile->stacks.count, 5);
    cr_expect_eq(profile_stack(profile, 0).values[0], 3);
    cr_expect_eq(rounded(profile_total(profile)), 50500000);
    expect_folded(profile, "Main;Work 4\nMain;a_b_c 1\n");
    window_free(&window);
}

Test(profile, merging_matches_stacks_by_name_and_not_by_id)
{
    struct window first;
    struct window second;
    const struct profile *profile = start(&first, ROOMY);
    start(&second, ROOMY);
    add(&first, "Read", 0, 1, NULL, 0);
    add(&second, "Write", 0, 2, NULL, 0);
    add(&second, "Read", 0, 4, NULL, 0);
    window_merge(&first, &second);
    window_free(&second);
    cr_expect_eq(profile->stacks.count, 2);
    expect_folded(profile, "Main;Read 5\nMain;Write 2\n");
    window_free(&first);
}

Test(profile, a_full_window_keeps_known_stacks_and_counts_new_ones)
{
    struct window window;
    const struct profile *profile = start(&window, ROOMY);
    add(&window, "Known", 0, 1, NULL, 0);
    window.options.most_bytes = 1;
    add(&window, "New", 0, 3, NULL, 0);
    add(&window, "Known", 0, 1, NULL, 0);
    cr_expect_eq(limits_total(LIMIT_PROFILE), 3);
    expect_folded(profile, "Main;Known 2\n[incomplete: profile full] 3\n"
                           "limit: 3 samples found the profile full 0\n");
    window_free(&window);
}

Test(profile, labels_are_made_acceptable_to_the_server)
{
    static const char expected[] = "_9_lives\0cat\0a.b\0x\ufffd\0_name__\0y";
    struct text list = {0};
    log_threshold = LOG_OFF;
    labels_add(&list, "9 lives", "cat");
    labels_add(&list, "a.b", "x\xff");
    labels_add(&list, "a_b", "the same name to the server");
    labels_add(&list, "service_name", "reserved");
    labels_add(&list, "empty", "");
    labels_add(&list, "__name__", "y");
    cr_assert_eq(list.length, sizeof expected);
    cr_expect_arr_eq(list.bytes, expected, sizeof expected);
    labels_replace(&list, "a.b", NULL);
    cr_expect_null(labels_find(list.bytes, list.length, "a.b"));
    cr_expect_str_eq(labels_find(list.bytes, list.length, "_name__"), "y");
    text_free(&list);
}

Test(profile, only_the_renamed_span_gets_a_new_name)
{
    struct window window;
    struct span_names names = {0};
    struct profile *profile = start(&window, ROOMY);
    add(&window, "Work", 0, 1, LABELS("span_id\0a\0span_name\0GET"));
    add(&window, "Work", 0, 1, LABELS("span_id\0b\0span_name\0PUT"));
    span_names_add(&names, "a", "GET /users");
    span_names_apply(&names, profile, 1);
    cr_expect_str_eq(label_of(profile, 0, "span_name"), "GET /users");
    cr_expect_str_eq(label_of(profile, 1, "span_name"), "PUT");
    span_names_free(&names);
    window_free(&window);
}

Test(profile, pprof_survives_a_round_trip)
{
    struct window window;
    struct saved_profile saved;
    struct text file = {0};
    const struct profile *profile = start(&window, ROOMY);
    add(&window, "Read", 1, 2, LABELS("user\0ann"));
    add(&window, "Write", 2, 5, NULL, 0);
    format_pprof(profile, &file);
    cr_assert(saved_parse(span_of(&file), NULL, &saved));
    expect_folded(&saved.profile, "Main;Read 2\nMain;Write 5\n");
    cr_expect_str_eq(shown_type(&saved.profile)->unit, "nanoseconds");
    cr_expect(saved.profile.period == 10000000 && profile_total(&saved.profile) == 7e7);
    cr_expect_str_eq(label_of(&saved.profile, 0, "user"), "ann");
    cr_expect_str_eq(label_of(&saved.profile, 1, "user"), "(none)");
    saved_free(&saved);
    text_free(&file);
    window_free(&window);
}

/* This pprof has one sample, of value 42, in a function "f". Its fields were written out from
 * pprof's schema. Python's gzip compressed it as two members, which split the sample's field. */
Test(profile, joined_gzip_members_are_read_and_a_truncated_one_is_refused)
{
    static const uint8_t file[] = {
        0x1f, 0x8b, 0x08, 0x00, 0x00, 0x00, 0x00, 0x00, 0x02, 0x03, 0xe3, 0x62, 0xe1,
        0x60, 0x14, 0x60, 0x12, 0x62, 0xe1, 0x00, 0x00, 0x29, 0x68, 0x22, 0xb0, 0x09,
        0x00, 0x00, 0x00, 0x1f, 0x8b, 0x08, 0x00, 0x00, 0x00, 0x00, 0x00, 0x02, 0x03,
        0x63, 0x17, 0xd0, 0x52, 0x62, 0xe3, 0x60, 0x57, 0x62, 0xe2, 0xe0, 0xd4, 0x62,
        0xe1, 0xe0, 0x14, 0x60, 0x36, 0x62, 0x30, 0x62, 0x2c, 0x31, 0x62, 0x2c, 0x35,
        0x62, 0x4c, 0x03, 0x00, 0xf7, 0xfa, 0x6c, 0xd4, 0x1c, 0x00, 0x00, 0x00};
    struct saved_profile saved;
    cr_assert(saved_parse((struct span){file, sizeof file}, NULL, &saved));
    expect_folded(&saved.profile, "f 42\n");
    saved_free(&saved);
    cr_expect_not(saved_parse((struct span){file, sizeof file - 1}, NULL, &saved));
    cr_expect_str_eq(text_string(&saved.error), "its gzip data is damaged or cut short");
    saved_free(&saved);
}
