#include "listing.h"

#include <criterion/criterion.h>
#include <errno.h>

#define NO NOWHERE
#define ARM64(watched, lines) ((struct listing){JITUNWIND_ARCH_ARM64, watched, lines})

static const struct line two_exits[] = {
    {"a9bd7bfd", 0, NO, NO, NO, INTACT},     /* stp fp, lr, [sp, #-48]! */
    {"a90253f3", 48, NO, 40, NO, INTACT},    /* stp x19, x20, [sp, #32] */
    {"910003fd", 48, NO, 40, 16, INTACT},    /* mov fp, sp */
    {"d63f0020", 48, 48, 40, 16, CLOBBERED}, /* blr x1 */
    {"b5000080", 48, 48, 40, 16, CLOBBERED}, /* cbnz x0, second */
    {"a94253f3", 48, 48, 40, 16, CLOBBERED}, /* ldp x19, x20, [sp, #32] */
    {"a8c37bfd", 48, 48, 40, NO, CLOBBERED}, /* ldp fp, lr, [sp], #48 */
    {"d65f03c0", 0, NO, NO, NO, INTACT},     /* ret */
    {"d63f0040", 48, 48, 40, 16, CLOBBERED}, /* second: blr x2 */
    {"a94253f3", 48, 48, 40, 16, CLOBBERED}, /* ldp x19, x20, [sp, #32] */
    {"a8c37bfd", 48, 48, 40, NO, CLOBBERED}, /* ldp fp, lr, [sp], #48 */
    {"d61f0060", 0, NO, NO, NO, INTACT},     /* br x3 */
    {0},
};

Test(arm64, code_after_an_early_return_and_a_tail_jump)
{
    check_listing(ARM64(19, two_exits), JITUNWIND_ARM64_XDATA,
                  "0c008010 05004000 09004000 e1c80485 e4e4e4e4");
    check_listing(ARM64(19, two_exits), JITUNWIND_ANALYZE, "");
    check_listing(ARM64(19, two_exits), JITUNWIND_FRAME_POINTERS, "");
}

static const struct line probed[] = {
    {"a9bf53f3", 0, NO, NO, NO, INTACT},              /* stp x19, x20, [sp, #-16]! */
    {"9281ffe9", 16, NO, NO, 16, INTACT},             /* mov x9, #-4096 */
    {"9293ffea", 16, NO, NO, 16, INTACT},             /* mov x10, #-40960 */
    {"b8696bff", 16, NO, NO, 16, INTACT},             /* loop: ldr wzr, [sp, x9] */
    {"d1400529", 16, NO, NO, 16, INTACT},             /* sub x9, x9, #4096 */
    {"eb09015f", 16, NO, NO, 16, INTACT},             /* cmp x10, x9 */
    {"54ffffa9", 16, NO, NO, 16, INTACT},             /* b.ls loop */
    {"d2822e11", 16, NO, NO, 16, INTACT},             /* mov x17, #0x1170 */
    {"f2a00031", 16, NO, NO, 16, INTACT},             /* movk x17, #1, lsl #16 */
    {"cb3163ff", 16, NO, NO, 16, INTACT},             /* sub sp, sp, x17 */
    {"a9007bfd", 70016, NO, NO, 16, INTACT},          /* stp fp, lr, [sp] */
    {"910003fd", 70016, NO, 70008, 16, INTACT},       /* mov fp, sp */
    {"d63f0020", 70016, 70016, 70008, 16, CLOBBERED}, /* blr x1 */
    {"a9407bfd", 70016, 70016, 70008, 16, CLOBBERED}, /* ldp fp, lr, [sp] */
    {"d2822e11", 70016, NO, 70008, 16, INTACT},       /* mov x17, #0x1170 */
    {"f2a00031", 70016, NO, 70008, 16, INTACT},       /* movk x17, #1, lsl #16 */
    {"8b3163ff", 70016, NO, 70008, 16, INTACT},       /* add sp, sp, x17 */
    {"a8c153f3", 16, NO, NO, 16, INTACT},             /* ldp x19, x20, [sp], #16 */
    {"d65f03c0", 0, NO, NO, NO, INTACT},              /* ret */
    {0},
};

Test(arm64, a_large_frame_with_a_probe_loop)
{
    check_listing(ARM64(19, probed), JITUNWIND_ARM64_XDATA,
                  "1300203c e1 40 e0001117 e3e3e3e3e3e3e3e3 22 e4"
                  "40 e3e3 e0001117 22 e4 e4e4e4");
    check_listing(ARM64(19, probed), JITUNWIND_ANALYZE, "");
}

static const struct line dynamic[] = {
    {"d100c3ff", 0, NO, NO, NO, INTACT},    /* sub sp, sp, #48 */
    {"a9027bfd", 48, NO, NO, NO, INTACT},   /* stp fp, lr, [sp, #32] */
    {"910083fd", 48, NO, 8, 16, INTACT},    /* add fp, sp, #32 */
    {"cb2063ff", 48, 16, 8, 16, CLOBBERED}, /* sub sp, sp, x0 */
    {"d63f0020", NO, 16, 8, 16, CLOBBERED}, /* blr x1 */
    {"d10083bf", NO, 16, 8, 16, CLOBBERED}, /* sub sp, fp, #32 */
    {"a9427bfd", 48, 16, 8, 16, CLOBBERED}, /* ldp fp, lr, [sp, #32] */
    {"9100c3ff", 48, NO, 8, 16, INTACT},    /* add sp, sp, #48 */
    {"d65f03c0", 0, NO, NO, NO, INTACT},    /* ret */
    {0},
};

Test(arm64, a_frame_that_grows)
{
    check_listing(ARM64(29, dynamic), JITUNWIND_ARM64_XDATA, "09002010 e204 44 03 e4e4e4e4");
    check_listing(ARM64(29, dynamic), JITUNWIND_ANALYZE, "");
    check_listing(ARM64(29, dynamic), JITUNWIND_FRAME_POINTERS, "");
}

static const struct line funclet[] = {
    {"a9be73fb", 0, NO, NO, NO, INTACT},    /* stp x27, x28, [sp, #-32]! */
    {"a9017bfd", 32, NO, NO, 32, INTACT},   /* stp fp, lr, [sp, #16] */
    {"d63f0020", 32, NO, 8, 32, CLOBBERED}, /* blr x1 */
    {"a9417bfd", 32, NO, 8, 32, CLOBBERED}, /* ldp fp, lr, [sp, #16] */
    {"a8c273fb", 32, NO, 8, 32, INTACT},    /* ldp x27, x28, [sp], #32 */
    {"d65f03c0", 0, NO, NO, NO, INTACT},    /* ret */
    {0},
};

Test(arm64, a_funclet_whose_save_next_runs_into_fp_and_lr)
{
    check_listing(ARM64(27, funclet), JITUNWIND_ARM64_XDATA, "06002008 e6 ce03 e4");
    check_listing(ARM64(27, funclet), JITUNWIND_ANALYZE, "");
}

Test(arm64, a_fragment_starts_with_its_frame_built)
{
    check_listing(ARM64(27, funclet + 2), JITUNWIND_ARM64_XDATA, "04006010 e5 e6 ce03 e4e4e4e4");
}

static const struct line signed_return[] = {
    {"d503233f", 0, NO, NO, NO, INTACT},    /* paciasp */
    {"a9bf7bfd", 0, NO, NO, NO, INTACT},    /* stp fp, lr, [sp, #-16]! */
    {"d63f0020", 16, NO, 8, 16, CLOBBERED}, /* blr x1 */
    {"a8c17bfd", 16, NO, 8, 16, CLOBBERED}, /* ldp fp, lr, [sp], #16 */
    {"d50323bf", 0, NO, NO, NO, INTACT},    /* autiasp */
    {"d65f03c0", 0, NO, NO, NO, INTACT},    /* ret */
    {0},
};

Test(arm64, a_signed_return_address)
{
    check_listing(ARM64(29, signed_return), JITUNWIND_EH_FRAME,
                  "10000000 00000000 01 7a5200 04 78 1e 01 1b 0c1f00"
                  "20000000 18000000 e4fffeff 18000000 00"
                  "41 2d 41 0e10 9d02 9e01 42 de dd 0e00 41 2d 000000");
    check_listing(ARM64(29, signed_return), JITUNWIND_ANALYZE, "");
}

static const struct line never_returns[] = {
    {"a9bf7bfd", 0, NO, NO, NO, INTACT},    /* stp fp, lr, [sp, #-16]! */
    {"d63f0020", 16, NO, 8, 16, CLOBBERED}, /* blr x1 */
    {"d4200000", 16, NO, 8, 16, CLOBBERED}, /* brk */
    {0},
};

Test(arm64, a_function_that_never_returns)
{
    check_listing(ARM64(29, never_returns), JITUNWIND_ANALYZE, "");
}

Test(arm64, malformed_xdata_is_refused)
{
    const char *cases[] = {
        "",
        "06002008",             /* no codes */
        "07002008 e6 ce03 e4",  /* another length */
        "06002408 e6 ce03 e4",  /* version 1 */
        "06002008 e3 e3 e3 e3", /* no end */
        "06002008 e7 e3 e3 e4", /* an unknown code */
        "06002008 e6 01 e4 e4", /* save_next with no pair */
        "06002008 cb c0 e4 e4", /* x34 */
        "06002009 e6 ce03 e4",  /* the epilog's codes lie outside */
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        struct jitunwind_rule rule;
        cr_expect_eq(ask_listing(ARM64(27, funclet), JITUNWIND_ARM64_XDATA, cases[i], 0, &rule),
                     -EBADMSG, "%s", cases[i]);
    }
}
