/* Parts of DWARF that the system's libraries seldom use. */
#include "listing.h"

#include <criterion/criterion.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>

#define NO NOWHERE
#define X64_CIE "14000000 00000000 01 7a5200 01 78 10 01 1b 0c0708 9001 0000"

static const struct line sixteen_bytes[] = {
    {"cccccccc cccccccc cccccccc cccccccc", NO, NO, NO, NO, INTACT}, {0}};

/* The FDE's instructions must be a multiple of four bytes, less one. */
static int ask(const char *program, size_t offset, struct jitunwind_rule *rule)
{
    char info[256];
    uint8_t bytes[64];
    (void)snprintf(info, sizeof info, X64_CIE "%02zx000000 1c000000 e0fffeff 10000000 00 %s",
                   13 + parse_hex(program, bytes), program);
    return ask_listing((struct listing){JITUNWIND_ARCH_X64, 0, sixteen_bytes}, JITUNWIND_EH_FRAME,
                       info, offset, rule);
}

Test(cfi, a_plt_expression_depends_on_the_pc)
{
    /* rsp + 8 + ((rip & 15) >= 11) << 3 */
    const char *plt = "0f0b 7708 8000 3f 1a 3b 2a 33 24 22 0000";
    for (size_t offset = 0; offset < 16; offset++) {
        struct jitunwind_rule rule;
        cr_assert_eq(ask(plt, offset, &rule), 0);
        cr_expect(rule.source == JITUNWIND_SOURCE_EH_FRAME &&
                  rule.cfa_register == JITUNWIND_X64_RSP);
        cr_expect_eq(rule.cfa_offset, offset < 11 ? 8 : 16);
    }
}

Test(cfi, an_expression_is_arithmetic_on_a_register_or_the_cfa)
{
    struct jitunwind_rule rule;
    /* The CFA is rbp + 0 + 6 * 8 + 16, and rbx is saved at the CFA + -3 * 8. */
    cr_assert_eq(ask("0f08 7600 36 38 1e 22 2310 1003 05 09fd 38 1e 22 00", 0, &rule), 0);
    cr_expect(rule.source == JITUNWIND_SOURCE_EH_FRAME && rule.cfa_register == JITUNWIND_X64_RBP);
    cr_expect(rule.cfa_offset == 64 && rule.saved == 1 << 3 && rule.offsets[3] == -24);
}

Test(cfi, a_program_that_cannot_run_is_refused)
{
    struct jitunwind_rule rule;
    cr_expect_eq(ask("0b 0000", 0, &rule), -EBADMSG);        /* nothing was remembered */
    cr_expect_eq(ask("0a0a0a0a0a0a0a", 0, &rule), -EBADMSG); /* too much is */
    cr_expect_eq(ask("3f 0000", 0, &rule), -EBADMSG);        /* an unknown instruction */
    cr_expect_eq(ask("0f7f 00", 0, &rule), -EBADMSG);        /* a block past the end */
    cr_expect_eq(ask("0e 8080", 0, &rule), -EBADMSG);        /* a number past the end */
}

static int note_read(void *first, uint64_t address, uint64_t *value)
{
    *(uint64_t *)first = address;
    *value = 0;
    return -1;
}

/* A JIT may register a whole module at once. Each function here has a frame of its own size. */
Test(cfi, one_fde_in_many_thousands_is_found_within_a_walks_budget)
{
    enum { FUNCTIONS = 50000, SPACING = 16, CIE_SIZE = 24, FDE_WORDS = 6 };
#ifdef __aarch64__
    const char *cie = "14000000 00000000 01 7a5200 04 78 1e 01 1b 0c1f00 9e01 0000";
    const unsigned sp = JITUNWIND_ARM64_SP;
#else
    const char *cie = X64_CIE;
    const unsigned sp = JITUNWIND_X64_RSP;
#endif
    static uint32_t info[CIE_SIZE / 4 + FUNCTIONS * FDE_WORDS];
    static _Alignas(SPACING) char code[FUNCTIONS * SPACING];
    parse_hex(cie, (uint8_t *)info);
    for (uint32_t i = 0; i < FUNCTIONS; i++) { /* in falling order of address */
        uint32_t *fde = info + CIE_SIZE / 4 + (size_t)i * FDE_WORDS;
        const char *start = code + (size_t)(FUNCTIONS - 1 - i) * SPACING;
        const uint32_t words[FDE_WORDS] = {
            (FDE_WORDS - 1) * 4, (uint32_t)((char *)(fde + 1) - (char *)info),
            (uint32_t)(start - (char *)(fde + 2)), SPACING, 0x0e00 | (16 * (i % 7) + 16) << 16};
        memcpy(fde, words, sizeof words);
    }
    const struct jitunwind_method method = {.struct_size = sizeof method,
                                            .code = code,
                                            .code_size = sizeof code,
                                            .format = JITUNWIND_EH_FRAME,
                                            .info = info,
                                            .info_size = sizeof info};
    cr_assert_eq(jitunwind_register(&method), 0);
    for (uint32_t i = 0; i < FUNCTIONS; i += FUNCTIONS / 8 - 1) {
        uint64_t slot = 0;
        uint64_t pcs[2];
        const struct jitunwind_registers registers = {
            (uintptr_t)code + (size_t)(FUNCTIONS - i) * SPACING - 4, 1U << sp, {0}};
        const struct jitunwind_walk_options options = {.struct_size = sizeof options,
                                                       .registers = &registers,
                                                       .read = note_read,
                                                       .argument = &slot,
                                                       .flags = JITUNWIND_WALK_FROM_RETURN};
        struct jitunwind_stack stack = {sizeof stack, pcs, NULL, 2, 0};
        cr_expect_eq(jitunwind_capture(&options, &stack), JITUNWIND_END_BAD_STACK);
        cr_expect_eq(slot, 16 * (i % 7) + 8);
    }
}
