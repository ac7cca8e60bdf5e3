#include "listing.h"

#include <criterion/criterion.h>
#include <errno.h>

#define NO NOWHERE
#define X64(watched, lines) ((struct listing){JITUNWIND_ARCH_X64, watched, lines})

enum { RBX = 3 };

static const struct line two_exits[] = {
    {"53", 8, NO, 8, NO, INTACT},           /* push rbx */
    {"4883ec20", 16, NO, 8, 16, INTACT},    /* sub rsp, 32 */
    {"ffd6", 48, NO, 8, 16, CLOBBERED},     /* call rsi */
    {"85c0", 48, NO, 8, 16, CLOBBERED},     /* test eax, eax */
    {"7506", 48, NO, 8, 16, CLOBBERED},     /* jne second */
    {"4883c420", 48, NO, 8, 16, CLOBBERED}, /* add rsp, 32 */
    {"5b", 16, NO, 8, 16, CLOBBERED},       /* pop rbx */
    {"c3", 8, NO, 8, NO, INTACT},           /* ret */
    {"eb00", 48, NO, 8, 16, CLOBBERED},     /* second: jmp next */
    {"4883c420", 48, NO, 8, 16, CLOBBERED}, /* add rsp, 32 */
    {"5b", 16, NO, 8, 16, CLOBBERED},       /* pop rbx */
    {"48ffe0", 8, NO, 8, NO, INTACT},       /* rex.w jmp rax */
    {0},
};

Test(x64, code_after_an_early_return_and_a_tail_jump)
{
    check_listing(X64(RBX, two_exits), JITUNWIND_X64_UNWIND_INFO, "01050200 0532 0130");
    check_listing(X64(RBX, two_exits), JITUNWIND_ANALYZE, "");
    check_listing(X64(RBX, two_exits), JITUNWIND_FRAME_POINTERS, "");
    check_listing(X64(RBX, two_exits), JITUNWIND_EH_FRAME,
                  "14000000 00000000 01 7a5200 01 78 10 01 1b 0c0708 9001 0000"
                  "28000000 1c000000 e0fffeff 1b000000 00"
                  "41 0e10 8302 44 0e30 4a 0a 0e10 41 0e08 c3 41 0b 46 0e10 41 0e08 c3 0000");
}

static const struct line dynamic[] = {
    {"55", 8, NO, 8, NO, INTACT},           /* push rbp */
    {"4883ec20", 16, NO, 8, 16, INTACT},    /* sub rsp, 32 */
    {"488d6c2420", 48, NO, 8, 16, INTACT},  /* lea rbp, [rsp + 32] */
    {"4829fc", 48, 16, 8, 16, CLOBBERED},   /* sub rsp, rdi */
    {"ffd6", NO, 16, 8, 16, CLOBBERED},     /* call rsi */
    {"488d6500", NO, 16, 8, 16, CLOBBERED}, /* lea rsp, [rbp] */
    {"5d", 16, 16, 8, 16, CLOBBERED},       /* pop rbp */
    {"c3", 8, NO, 8, NO, INTACT},           /* ret */
    {0},
};

Test(x64, a_frame_that_grows)
{
    check_listing(X64(JITUNWIND_X64_RBP, dynamic), JITUNWIND_X64_UNWIND_INFO,
                  "010a0325 0a03 0532 0150");
    check_listing(X64(JITUNWIND_X64_RBP, dynamic), JITUNWIND_X64_UNWIND_INFO,
                  "010a05f5 0a0b 02000000 0532 0150"); /* UWOP_SET_FPREG_LARGE */
    check_listing(X64(JITUNWIND_X64_RBP, dynamic), JITUNWIND_ANALYZE, "");
    check_listing(X64(JITUNWIND_X64_RBP, dynamic), JITUNWIND_FRAME_POINTERS, "");
}

Test(x64, a_cold_part_takes_its_frame_from_the_chain)
{
    check_listing(X64(RBX, two_exits + 8), JITUNWIND_X64_UNWIND_INFO,
                  "21000000 00000000 00000000 10000200 01050200 0532 0130");
}

static const struct line falls_into_next[] = {
    {"53", 8, NO, 8, NO, INTACT},       /* push rbx */
    {"ffd6", 16, NO, 8, 16, CLOBBERED}, /* call rsi, which never returns */
    {"c3", 8, NO, 8, NO, INTACT},       /* another function */
    {0},
};

Test(x64, a_call_that_never_returns)
{
    check_listing(X64(RBX, falls_into_next), JITUNWIND_ANALYZE, "");
}

Test(x64, a_stub_is_not_taken_for_the_end_of_what_precedes_it)
{
    static const struct line stubs[] = {
        {"c3c3c3c3c3c3 5353", NO, NO, NO, NO, INTACT}, /* data that looks like a prologue */
        {"4889fe", 8, NO, 8, NO, INTACT},              /* mov rsi, rdi */
        {"ff2500000000", 8, NO, 8, NO, INTACT},        /* jmp [rip] */
        {0},
    };
    struct jitunwind_rule rule;
    cr_assert_eq(ask_listing(X64(RBX, stubs), JITUNWIND_ANALYZE, "", 8, &rule), 0);
    cr_expect(rule.cfa_offset == 8 && (rule.flags & JITUNWIND_RULE_GUESSED));
}

/* As on .NET 6, where stubs lie between methods and jump straight to their code. */
static int ask_at_stub(const char *function, struct jitunwind_rule *rule)
{
    enum { STUB = 8 };
    const struct line lines[] = {
        {"55 4889e5 ffd6 5d c3", NO, NO, NO, NO, INTACT}, /* a method with a frame pointer */
        {"e900000000", 8, NO, 8, NO, INTACT},             /* jmp function */
        {function, NO, NO, NO, NO, INTACT},
        {0},
    };
    return ask_listing(X64(RBX, lines), JITUNWIND_ANALYZE, "", STUB, rule);
}

Test(x64, a_stub_to_a_method_that_probes_the_stack)
{
    struct jitunwind_rule rule;
    /* push rbp; push rbx; lea r11, [rsp - 0x9c98]; call probe; mov rsp, r11; call rsi;
     * add rsp, 0x9c98; pop rbx; pop rbp; ret */
    const char *large = "55 53 4c8d9c246863ffff e800000070 498be3 ffd6 4881c4989c0000 5b 5d c3";
    cr_assert_eq(ask_at_stub(large, &rule), 0);
    cr_expect(rule.cfa_register == JITUNWIND_X64_RSP && rule.cfa_offset == 8);
    cr_expect_not(rule.flags & JITUNWIND_RULE_GUESSED);
}

Test(x64, a_stub_to_a_method_that_never_returns)
{
    struct jitunwind_rule rule;
    cr_assert_eq(ask_at_stub("53 ffd6 cc", &rule), 0); /* push rbx; call rsi; int3 */
    cr_expect(rule.cfa_register == JITUNWIND_X64_RSP && rule.cfa_offset == 8);
}

Test(x64, malformed_information_is_refused)
{
    const struct {
        enum jitunwind_format format;
        const char *info;
        int64_t error;
    } cases[] = {
        {JITUNWIND_X64_UNWIND_INFO, "01050200 0532", -EBADMSG},      /* cut short */
        {JITUNWIND_X64_UNWIND_INFO, "03050200 0532 0130", -EBADMSG}, /* version 3 */
        {JITUNWIND_X64_UNWIND_INFO, "01050100 050c", -EBADMSG},      /* an unknown code */
        {JITUNWIND_X64_UNWIND_INFO, "01050100 0503", -EBADMSG},      /* no frame register */
        {JITUNWIND_X64_UNWIND_INFO, "21000000 00000000 00000000 00000200", -EBADMSG}, /* a loop */
        {JITUNWIND_EH_FRAME, "10000000 04000000", -EBADMSG},
        {JITUNWIND_EH_FRAME, "00000000", -EBADMSG}, /* describes nothing */
        {JITUNWIND_ARM64_XDATA, "06002008 e6ce03e4", -ENOTSUP},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        struct jitunwind_rule rule;
        cr_expect_eq(ask_listing(X64(RBX, two_exits), cases[i].format, cases[i].info, 0, &rule),
                     cases[i].error, "%s", cases[i].info);
    }
}

/* An interpreter's loop, whose only way out is a later case of its switch. */
static const struct line interpreter[] = {
    {"53", 8, NO, 8, NO, INTACT},         /* push rbx */
    {"83f802", 16, NO, 8, 16, CLOBBERED}, /* loop: cmp eax, 2 */
    {"770f", 16, NO, 8, 16, CLOBBERED},   /* ja failure */
    {"4801d6", 16, NO, 8, 16, CLOBBERED}, /* add rsi, rdx */
    {"ffe6", 16, NO, 8, 16, CLOBBERED},   /* jmp rsi */
    {"ffd3", 16, NO, 8, 16, CLOBBERED},   /* call rbx */
    {"ebf2", 16, NO, 8, 16, CLOBBERED},   /* jmp loop */
    {"ffc0", 16, NO, 8, 16, CLOBBERED},   /* inc eax */
    {"ebee", 16, NO, 8, 16, CLOBBERED},   /* jmp loop */
    {"5b", 16, NO, 8, 16, CLOBBERED},     /* pop rbx */
    {"c3", 8, NO, 8, NO, INTACT},         /* ret */
    {"cc", 16, NO, 8, 16, CLOBBERED},     /* failure: int3 */
    {0},
};

Test(x64, the_exit_is_found_through_the_cases_of_a_switch)
{
    struct jitunwind_rule rule;
    check_listing(X64(RBX, interpreter), JITUNWIND_ANALYZE, "");
    /* With the entry cut off, only the exit can tell. */
    for (size_t offset = 0; offset <= 12; offset += offset < 8 ? 8 : 2) {
        cr_assert_eq(ask_listing(X64(RBX, interpreter + 1), JITUNWIND_ANALYZE, "", offset, &rule),
                     0);
        cr_assert_eq(rule.cfa_offset, 16, "at %zu", offset);
    }
}
