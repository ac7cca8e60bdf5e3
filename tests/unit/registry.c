#include "../../bench/speed/common.h"
#include "tiny_jit.h"

#include <criterion/criterion.h>
#include <errno.h>
#include <malloc.h>

/* Registration never reads the code, so any address will do. */
#define AT(offset) ((const char *)0x7000000000 + (offset))

static int add(size_t offset, size_t size, uint64_t cookie)
{
    const struct jitunwind_method method = {.struct_size = sizeof method,
                                            .code = AT(offset),
                                            .code_size = size,
                                            .name = "a name",
                                            .cookie = cookie};
    return jitunwind_register(&method);
}

static uint64_t cookie_at(size_t offset)
{
    struct jitunwind_code code = {.struct_size = sizeof code};
    return jitunwind_lookup(AT(offset), &code, NULL, 0) == 0 ? code.cookie : 0;
}

static struct jitunwind_stats stats(void)
{
    struct jitunwind_stats now = {.struct_size = sizeof now};
    cr_assert_eq(jitunwind_get_stats(&now), 0);
    return now;
}

/* Sanitizers have their own allocator, which mallinfo does not see. */
Test(registry, code_that_moves_through_the_address_space_leaves_no_index_behind)
{
    enum { STRIDE = 1 << 22, STEPS = 2000 };
    size_t before = mallinfo2().uordblks;
    for (size_t step = 0; step < STEPS; step++) {
        cr_assert_eq(add(step * STRIDE + STRIDE - 8, 16, step + 1), 0);
        cr_assert_eq(cookie_at((step + 1) * STRIDE), step + 1);
        cr_assert_eq(jitunwind_unregister(AT(step * STRIDE + STRIDE - 8)), 0);
        cr_assert_eq(cookie_at((step + 1) * STRIDE), 0);
    }
    cr_expect_lt(mallinfo2().uordblks, before + (1 << 20));
}

Test(registry, each_fault_has_its_errno_and_changes_nothing)
{
    struct tiny_info info;
    const struct jitunwind_method good = tiny_describe(AT(0x1000), 1, &info);
    struct jitunwind_method bad = good;
    cr_assert_eq(add(0, 100, 1), 0);
    struct jitunwind_stats before = stats();

    cr_expect_eq(add(99, 100, 2), -EEXIST);
    cr_expect_eq(add(0x1000, 0, 2), -EINVAL);
    cr_expect_eq(add((size_t)1 << 48, 4, 2), -EINVAL);
    cr_expect_eq(jitunwind_register(NULL), -EINVAL);
    cr_expect_eq(jitunwind_unregister(AT(4)), -ENOENT);
    bad.info_size = 5;
    cr_expect_eq(jitunwind_register(&bad), -EBADMSG);
    bad = good;
    bad.flags = 2;
    cr_expect_eq(jitunwind_register(&bad), -EINVAL);
    bad = good;
    bad.format = JITUNWIND_ARM64_XDATA + JITUNWIND_X64_UNWIND_INFO - good.format;
    cr_expect_eq(jitunwind_register(&bad), -ENOTSUP);

    struct jitunwind_stats after = stats();
    cr_expect_arr_eq(&before, &after, sizeof before);
    cr_expect(cookie_at(99) == 1 && cookie_at(100) == 0);
    cr_expect_eq(jitunwind_register(&good), 0);
}

Test(registry, structs_from_other_versions)
{
    struct {
        struct jitunwind_method known;
        uint64_t later;
    } larger = {{.struct_size = sizeof larger, .code = AT(0), .code_size = 4}, 1};
    cr_expect_eq(jitunwind_register(&larger.known), -E2BIG);
    larger.later = 0;
    cr_expect_eq(jitunwind_register(&larger.known), 0);
    larger.known.struct_size = 16;
    cr_expect_eq(jitunwind_register(&larger.known), -EINVAL);
}

Test(registry, a_name_is_cut_to_fit)
{
    struct jitunwind_code code = {.struct_size = sizeof code};
    char name[4];
    cr_assert_eq(add(64, 10, 1), 0);
    cr_assert_eq(jitunwind_lookup(AT(73), &code, name, sizeof name), 0);
    cr_expect_str_eq(name, "a n");
    cr_expect(code.start == (uintptr_t)AT(64) && code.size == 10 && code.name_length == 6);
}

Test(registry, only_the_ends_of_a_trusted_table_are_checked)
{
    enum { ENTRIES = 64, SPACING = 16 };
    struct tiny_info info;
    enum jitunwind_format format = tiny_describe(NULL, 1, &info).format;
    size_t words = format == JITUNWIND_ARM64_XDATA ? 2 : 3;
    uint32_t entries[ENTRIES * 3] = {0};
    for (uint32_t i = 0; i < ENTRIES; i++)
        entries[i * words] = entries[i * words + words - 2] = i * SPACING;
    struct jitunwind_table table = {.struct_size = sizeof table,
                                    .code = AT(0),
                                    .code_size = (size_t)ENTRIES * SPACING,
                                    .format = format,
                                    .entries = entries,
                                    .entry_count = ENTRIES,
                                    .base = (uintptr_t)AT(0)};
    entries[ENTRIES / 2 * words] = 0;
    cr_expect_eq(jitunwind_register_table(&table), -EBADMSG);
    table.flags = JITUNWIND_CODE_TRUSTED;
    cr_expect_eq(jitunwind_register_table(&table), 0);
    cr_expect_eq(jitunwind_unregister(AT(0)), 0);
    entries[(ENTRIES - 1) * words] = 0;
    cr_expect_eq(jitunwind_register_table(&table), -EBADMSG);
}

Test(registry, a_table_must_be_sorted)
{
    struct tiny_info info;
    bool is_arm64 = tiny_describe(NULL, 1, &info).format == JITUNWIND_ARM64_XDATA;
    const uint32_t arm64[] = {64, 0, 32, 0};
    const uint32_t x64[] = {64, 80, 0, 32, 48, 0};
    struct jitunwind_table table = {.struct_size = sizeof table,
                                    .code = AT(0),
                                    .code_size = 128,
                                    .format = tiny_describe(NULL, 1, &info).format,
                                    .entries = is_arm64 ? arm64 : x64,
                                    .entry_count = 2,
                                    .base = (uintptr_t)AT(0),
                                    .cookie = 7};
    cr_expect_eq(jitunwind_register_table(&table), -EBADMSG);
    table.entry_count = 1;
    cr_expect_eq(jitunwind_register_table(&table), 0);
    cr_expect(cookie_at(0) == 7 && stats().tables == 1);
    cr_expect_eq(jitunwind_unregister(AT(0)), 0);
    cr_expect(cookie_at(0) == 0 && stats().tables == 0);
}

enum { MODEL_RANGES = 200, MODEL_SPACE = 1 << 21 };

static struct range {
    size_t start;
    size_t size; /* 0 while it is not registered */
} model[MODEL_RANGES];

static uint64_t model_overlap(size_t start, size_t size)
{
    for (size_t i = 0; i < MODEL_RANGES; i++) {
        if (model[i].size && model[i].start < start + size &&
            start < model[i].start + model[i].size)
            return i + 1;
    }
    return 0;
}

Test(registry, it_matches_a_list_under_random_changes)
{
    uint64_t seed = 1;
    for (int step = 0; step < 20000; step++) {
        size_t index = random_below(&seed, MODEL_RANGES);
        struct range fresh = {random_below(&seed, step % 2 ? MODEL_SPACE : 4096),
                              1 + random_below(&seed, (size_t)1 << random_below(&seed, 19))};
        if (model[index].size) {
            cr_assert_eq(jitunwind_unregister(AT(model[index].start)), 0);
            model[index].size = 0;
        } else if (model_overlap(fresh.start, fresh.size)) {
            cr_assert_eq(add(fresh.start, fresh.size, index + 1), -EEXIST);
        } else {
            cr_assert_eq(add(fresh.start, fresh.size, index + 1), 0);
            model[index] = fresh;
        }
        struct range near = model[random_below(&seed, MODEL_RANGES)];
        const size_t probes[] = {near.start, near.start + near.size / 2, near.start + near.size};
        for (size_t i = 0; i < sizeof probes / sizeof *probes; i++) {
            if (cookie_at(probes[i]) != model_overlap(probes[i], 1))
                cr_assert_fail("step %d, offset %zu", step, probes[i]);
        }
    }
    for (size_t i = 0; i < MODEL_RANGES; i++)
        cr_assert(!model[i].size || jitunwind_unregister(AT(model[i].start)) == 0);
    cr_expect(stats().methods == 0 && stats().record_bytes == 0);
}
