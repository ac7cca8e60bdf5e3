#include "listing.h"

#include <criterion/criterion.h>
#include <stdlib.h>
#include <string.h>

enum { LONGEST = 256 };

size_t parse_hex(const char *hex, uint8_t *bytes)
{
    size_t size = 0;
    for (hex += strspn(hex, " "); *hex; hex += 2 + strspn(hex + 2, " "))
        bytes[size++] = (uint8_t)strtoul((char[]){hex[0], hex[1], '\0'}, NULL, 16);
    return size;
}

static size_t assemble(struct listing listing, const struct line *line, uint8_t *bytes)
{
    if (listing.arch == JITUNWIND_ARCH_X64)
        return parse_hex(line->hex, bytes);
    uint32_t word = (uint32_t)strtoul(line->hex, NULL, 16);
    memcpy(bytes, &word, sizeof word);
    return sizeof word;
}

int ask_listing(struct listing listing, enum jitunwind_format format, const char *info,
                size_t offset, struct jitunwind_rule *rule)
{
    uint8_t code[LONGEST];
    uint8_t info_bytes[LONGEST];
    struct jitunwind_method method = {.struct_size = sizeof method,
                                      .code = code,
                                      .format = format,
                                      .info = info_bytes,
                                      .info_size = parse_hex(info, info_bytes),
                                      .info_address = 0x20000};
    for (const struct line *line = listing.lines; line->hex; line++)
        method.code_size += assemble(listing, line, code + method.code_size);
    const struct jitunwind_rule_query query = {sizeof query, listing.arch, &method,
                                               0x10000,      offset,       0};
    *rule = (struct jitunwind_rule){.struct_size = sizeof *rule};
    return jitunwind_rule_at(&query, rule);
}

static void check_line(struct listing listing, const struct line *line,
                       const struct jitunwind_rule *rule)
{
    bool is_arm64 = listing.arch == JITUNWIND_ARCH_ARM64;
    bool from_sp = rule->cfa_register == (is_arm64 ? JITUNWIND_ARM64_SP : JITUNWIND_X64_RSP);
    cr_assert(from_sp || rule->cfa_register == (is_arm64 ? JITUNWIND_ARM64_FP : JITUNWIND_X64_RBP));
    cr_expect_eq(rule->cfa_offset, from_sp ? line->sp : line->fp, "CFA at %s is %d from %u",
                 line->hex, rule->cfa_offset, rule->cfa_register);
    if (rule->flags & JITUNWIND_RULE_RETURN_SAVED)
        cr_expect_eq(-rule->return_offset, line->return_slot, "return address at %s", line->hex);
    else
        cr_expect(is_arm64 && rule->return_register == JITUNWIND_ARM64_LR &&
                      line->registers == INTACT,
                  "link register at %s", line->hex);
    cr_expect_not(rule->lost >> listing.watched & 1, "lost register at %s", line->hex);
    if (rule->saved >> listing.watched & 1)
        cr_expect_eq(-rule->offsets[listing.watched], line->saved_slot, "slot at %s", line->hex);
    else
        cr_expect(line->registers == INTACT || line->saved_slot == NOWHERE, "register at %s",
                  line->hex);
}

void check_listing(struct listing listing, enum jitunwind_format format, const char *info)
{
    static const enum jitunwind_source sources[] = {
        JITUNWIND_SOURCE_ANALYSIS, JITUNWIND_SOURCE_ARM64_XDATA, JITUNWIND_SOURCE_X64_UNWIND_INFO,
        JITUNWIND_SOURCE_EH_FRAME, JITUNWIND_SOURCE_ANALYSIS};
    size_t offset = 0;
    for (const struct line *line = listing.lines; line->hex; line++) {
        struct jitunwind_rule rule;
        uint8_t bytes[LONGEST];
        cr_assert_eq(ask_listing(listing, format, info, offset, &rule), 0, "at %s", line->hex);
        cr_expect_eq(rule.source, sources[format]);
        check_line(listing, line, &rule);
        offset += assemble(listing, line, bytes);
    }
}
