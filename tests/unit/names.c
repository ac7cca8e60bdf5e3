/* The agent names a sample's frames later, when their code may have been replaced. */
#include "agent/session/code_history.h"

#include <criterion/criterion.h>

enum { CODE_SIZE = 64, LARGE_CODE = 3 * 4096 };

static struct code_history history = {.lock = PTHREAD_MUTEX_INITIALIZER};
static char heap[2 * LARGE_CODE];

static void load(const char *name, size_t offset, size_t size)
{
    const struct jitunwind_method method = {.struct_size = sizeof method,
                                            .code = heap + offset,
                                            .code_size = size,
                                            .name = name,
                                            .cookie =
                                                code_history_new_cookie(&history, COOKIE_METHOD)};
    cr_assert_eq(jitunwind_register(&method), 0);
}

static void unload(size_t offset)
{
    struct jitunwind_code code = {.struct_size = sizeof code};
    cr_assert(code_look_up((uintptr_t)heap + offset, &code));
    code_history_remove(&history, &code);
}

static void expect_name(size_t offset, uint64_t removals, const char *expected)
{
    struct text name = {0};
    uint64_t cookie;
    if (code_history_identify(&history, (uintptr_t)heap + offset, removals, &cookie))
        code_history_add_name(&history, &name, (uintptr_t)heap + offset, &cookie);
    cr_expect_str_eq(text_string(&name), expected);
    text_free(&name);
}

Test(names, a_sample_gets_the_method_that_was_there_at_the_time)
{
    const char *const names[] = {"First", "Large", "Third", "Last"};
    const size_t sampled = 2 * 4096 + 8;
    uint64_t removals[4];
    code_history_enable(&history, true);
    for (size_t i = 0; i < 4; i++) {
        load(names[i], i == 1 ? 0 : sampled - 8 * (i + 1), i == 1 ? LARGE_CODE : CODE_SIZE);
        removals[i] = code_history_removals(&history);
        expect_name(sampled, removals[i], names[i]);
        if (i < 3)
            unload(sampled);
    }
    code_history_expire(
        &history); /* those samples may have come just after the queue began to be drained */
    for (size_t i = 0; i < 4; i++)
        expect_name(sampled, removals[i], names[i]);

    unload(sampled);
    code_history_expire(&history);
    code_history_expire(&history);
    expect_name(sampled + 1, removals[3], "");
}
