#include "agent/runtimes/clr/code_header.h"
#include "agent/runtimes/clr/hijack.h"
#include "agent/runtimes/clr/xdata.h"
#include "listing.h"

#include <criterion/criterion.h>
#include <pthread.h>
#include <sys/mman.h>

static const struct code_view through_kernel = {.peek = peek_process};

#define NO NOWHERE

Test(agent, an_osr_prolog_starts_inside_the_tier0_frame)
{
    static const struct line osr[] = {
        {"a9bf7bfd", 48, NO, NO, NO, INTACT},    /* stp fp, lr, [sp, #-16]! */
        {"910003fd", 64, NO, 56, 64, INTACT},    /* mov fp, sp */
        {"d63f0020", 64, 64, 56, 64, CLOBBERED}, /* blr x1 */
        {"a8c17bfd", 64, 64, 56, 64, CLOBBERED}, /* ldp fp, lr, [sp], #16 */
        {"9100c3ff", 48, NO, NO, NO, INTACT},    /* add sp, sp, #48 */
        {"d65f03c0", 0, NO, NO, NO, INTACT},     /* ret */
        {0},
    };
    const uint32_t first_instruction = 0xa9bf7bfd;
    const char *forms[] = {"06006008 e18103e4", "06004008 03004000 e18103e4"};
    for (size_t i = 0; i < sizeof forms / sizeof *forms; i++) {
        uint8_t original[16];
        struct text info = {0};
        struct text hex = {0};
        parse_hex(forms[i], original);
        cr_assert_eq(xdata_copy(&through_kernel, (uintptr_t)original, (uintptr_t)&first_instruction,
                                NULL, &info),
                     24);
        for (size_t byte = 0; byte < info.length; byte++)
            text_format(&hex, "%02x", (uint8_t)info.bytes[byte]);
        check_listing((struct listing){JITUNWIND_ARCH_ARM64, 29, osr}, JITUNWIND_ARM64_XDATA,
                      text_string(&hex));
        text_free(&info);
        text_free(&hex);
    }
}

static bool count_part(void *count, struct jitunwind_method *part)
{
    *(size_t *)count += part->code_size;
    return true;
}

Test(agent, a_code_header_of_another_layout_is_refused)
{
    struct {
        uint64_t header[4];
        uint32_t count_and_entry[4];
        uint8_t unwind_info[8];
        const void *to_header;
        uint8_t code[8];
    } heap = {{0, 0, 0, 0x1234}, {1, 64, 72, 48}, {1}, &heap, {0}};
    struct compiled method = {.function = 0x1234, .start = (uintptr_t)heap.code, .size = 8};
    size_t taken = 0;
    cr_assert(
        code_header_parts(JITUNWIND_X64_UNWIND_INFO, &through_kernel, &method, count_part, &taken));
    heap.header[3] = 0;
    cr_expect_not(
        code_header_parts(JITUNWIND_X64_UNWIND_INFO, &through_kernel, &method, count_part, &taken));
    heap.to_header = (const void *)0x10000;
    cr_expect_not(
        code_header_parts(JITUNWIND_X64_UNWIND_INFO, &through_kernel, &method, count_part, &taken));
    cr_expect_eq(taken, 8);
}

Test(agent, names_become_valid_utf8)
{
    const uint16_t units[] = {'a', 0xe9, 0x20ac, 0xd83d, 0xde00, 0xdc00, 0xd800, 'z', 0, 'x'};
    struct text text = {0};
    text_add_utf16(&text, units, sizeof units / sizeof *units);
    cr_expect_str_eq(text_string(&text), "a\u00e9\u20ac\U0001f600\ufffd\ufffdz");
    text_free(&text);
    text_add_as_utf16(&text, "a\u00e9\u20ac\U0001f600\xff");
    cr_expect_arr_eq(text.bytes, u"a\u00e9\u20ac\U0001f600\ufffd", 7 * sizeof *units);
    text_free(&text);
    /* Too long a form, a surrogate, and a character that is cut short. */
    cr_expect_not(text_add_valid(&text, "\xc0\x80|\xed\xa0\x80|\xe2\x82", SIZE_MAX));
    cr_expect_str_eq(text_string(&text), "\ufffd\ufffd|\ufffd\ufffd\ufffd|\ufffd\ufffd");
    text_free(&text);
}

Test(agent, a_wrong_guess_at_the_hijack_fields_does_not_last)
{
    static const char code[64];
    const uint64_t managed = (uintptr_t)code;
    const uint64_t trampoline = 0x10000;
    const uint64_t slot = 0x70001000;
    const struct jitunwind_method method = {
        .struct_size = sizeof method, .code = code, .code_size = sizeof code};
    cr_assert_eq(jitunwind_register(&method), 0);

    /* Two other fields happen to hold a managed address and a place on the stack. */
    struct hijacks hijacks = {0};
    uint64_t thread[64] = {[4] = managed + 4, [5] = slot - 512};
    struct jitunwind_return genuine = {sizeof genuine, slot, managed, 0x20000, slot + 8, true};
    cr_assert_not(hijack_repair(&hijacks, thread, &genuine));

    thread[20] = managed + 16;
    thread[21] = slot;
    struct jitunwind_return hijacked = {sizeof hijacked, slot,     managed,
                                        trampoline,      slot + 8, false};
    cr_assert(hijack_repair(&hijacks, thread, &hijacked));
    cr_assert_eq(hijacked.value, managed + 16);

    /* Fields that no longer hold a managed address are not believed. */
    thread[4] = thread[20] = 0x30000;
    hijacked.value = trampoline;
    cr_assert_not(hijack_repair(&hijacks, thread, &hijacked));
    jitunwind_unregister(code);
}

static void *map_and_unmap(void *page)
{
    for (;;) {
        mprotect(page, 1, PROT_NONE);
        mprotect(page, 1, PROT_READ);
    }
    return NULL;
}

Test(agent, a_read_of_memory_that_comes_and_goes_never_faults)
{
    char *page = mmap(NULL, 1, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    char copy[4096];
    pthread_t thread;
    int successes = 0;
    int failures = 0;
    cr_assert_eq(pthread_create(&thread, NULL, map_and_unmap, page), 0);
    while (successes < 5000 || failures < 5000)
        ++*(peek_process((uintptr_t)page, copy, sizeof copy) ? &successes : &failures);
}
