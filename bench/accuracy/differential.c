/* Usage: differential IMAGE [STRIDE]
 *
 * Compares the rule from code analysis with the rule from .xdata, at every instruction of every
 * function in an ARM64 ReadyToRun image, or of every STRIDEth function. It runs on any host. It
 * prints a line for each difference, and then a summary in JSON. */
#include "base/pe.h"

#include <fcntl.h>
#include <jitunwind.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { INSTRUCTION_SIZE = 4, XDATA_LENGTH_MASK = 0x3ffff, LONGEST_XDATA = 1 << 16 };

static bool get_rule(struct jitunwind_method method, enum jitunwind_format format, size_t offset,
                     struct jitunwind_rule *rule)
{
    const struct jitunwind_rule_query query = {
        sizeof query, JITUNWIND_ARCH_ARM64, &method, 0, offset, 0};
    method.format = format;
    *rule = (struct jitunwind_rule){.struct_size = sizeof *rule};
    return jitunwind_rule_at(&query, rule) == 0;
}

/* The function's frame after the prolog has built it, according to .xdata. */
struct frame {
    int32_t from_sp;
    int32_t from_fp;
    struct jitunwind_rule slots;
};

static void widen(struct frame *frame, const struct jitunwind_rule *rule)
{
    if (rule->cfa_register == JITUNWIND_ARM64_FP)
        frame->from_fp = rule->cfa_offset;
    else if (rule->cfa_offset > frame->from_sp)
        frame->from_sp = rule->cfa_offset;
    if (rule->flags & JITUNWIND_RULE_RETURN_SAVED &&
        (rule->saved & frame->slots.saved) == frame->slots.saved)
        frame->slots = *rule;
}

/* Returns what differs between two rules, or NULL if they agree. Two correct rules need not be
 * equal. Once the frame is built, the CFA can be given from either SP or FP. While a register is
 * being saved or restored, its value is both in the register and on the stack; analysis may always
 * name the stack slot, but may name the register only if .xdata does too. */
static const char *difference(const struct frame *frame, const struct jitunwind_rule *xdata,
                              const struct jitunwind_rule *analysis)
{
    int32_t other_base =
        analysis->cfa_register == JITUNWIND_ARM64_FP ? frame->from_fp : frame->from_sp;
    bool same_base = analysis->cfa_register == xdata->cfa_register;
    if (analysis->cfa_offset != (same_base ? xdata->cfa_offset : other_base))
        return "CFA";
    if (analysis->flags & JITUNWIND_RULE_RETURN_SAVED
            ? analysis->return_offset != frame->slots.return_offset
            : xdata->flags & JITUNWIND_RULE_RETURN_SAVED ||
                  analysis->return_register != JITUNWIND_ARM64_LR)
        return "return address";
    for (unsigned number = 0; number < JITUNWIND_REGISTER_COUNT; number++) {
        if (analysis->saved >> number & 1
                ? analysis->offsets[number] != frame->slots.offsets[number]
                : (xdata->saved | analysis->lost) >> number & 1)
            return "saved register";
    }
    return NULL;
}

static size_t count_differences(uint32_t rva, struct jitunwind_method method)
{
    struct frame frame = {0};
    struct jitunwind_rule xdata;
    struct jitunwind_rule analysis = {0};
    size_t count = 0;
    for (size_t offset = 0; offset < method.code_size; offset += INSTRUCTION_SIZE) {
        if (get_rule(method, JITUNWIND_ARM64_XDATA, offset, &xdata))
            widen(&frame, &xdata);
    }
    for (size_t offset = 0; offset < method.code_size; offset += INSTRUCTION_SIZE) {
        const char *what = "no rule";
        if (get_rule(method, JITUNWIND_ARM64_XDATA, offset, &xdata) &&
            get_rule(method, JITUNWIND_ANALYZE, offset, &analysis))
            what = difference(&frame, &xdata, &analysis);
        if (what)
            printf("%#x+%#zx %08x %s: xdata x%u+%d, analysis x%u+%d\n", rva, offset,
                   span_u32((struct span){method.code, method.code_size}, offset), what,
                   xdata.cfa_register, xdata.cfa_offset, analysis.cfa_register,
                   analysis.cfa_offset);
        count += what != NULL;
    }
    return count;
}

int main(int count, char **arguments)
{
    int descriptor = count > 1 ? open(arguments[1], O_RDONLY) : -1;
    size_t stride = count > 2 ? strtoul(arguments[2], NULL, 10) : 1;
    size_t size = (size_t)lseek(descriptor, 0, SEEK_END);
    const struct span file = {mmap(NULL, size, PROT_READ, MAP_PRIVATE, descriptor, 0), size};
    struct pe_image image;
    if (file.bytes == MAP_FAILED || stride == 0 || !pe_open_file(&image, file)) {
        (void)fputs("usage: differential IMAGE [STRIDE]\n", stderr);
        return EXIT_FAILURE;
    }
    struct span table = pe_bytes(&image, image.directories[PE_EXCEPTIONS]);
    size_t functions = 0;
    size_t instructions = 0;
    size_t differences = 0;
    for (size_t at = 0; at < table.size; at += stride * runtime_function_size(true)) {
        uint32_t rva = span_u32(table, at);
        struct span info = pe_bytes_from(&image, span_u32(table, at + sizeof rva));
        uint32_t length = span_u32(info, 0) & XDATA_LENGTH_MASK;
        struct span code = pe_bytes(&image, (struct pe_range){rva, length * INSTRUCTION_SIZE});
        const struct jitunwind_method method = {
            .struct_size = sizeof method,
            .code = code.bytes,
            .code_size = code.size,
            .info = info.bytes,
            .info_size = info.size < LONGEST_XDATA ? info.size : LONGEST_XDATA};
        functions++;
        instructions += code.size / INSTRUCTION_SIZE;
        differences += count_differences(rva, method);
    }
    printf("{\"functions\": %zu, \"instructions\": %zu, \"differences\": %zu}\n", functions,
           instructions, differences);
    return EXIT_SUCCESS;
}
