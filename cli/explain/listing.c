#include "cli/explain/listing.h"

#include "cli/explain/rules.h"
#include "cli/support/terminal.h"

#include <capstone/capstone.h>
#include <inttypes.h>
#include <stdlib.h>

#define ROW "%c %8s  %-40s  %-*s  %s"

enum { ARM64_INSTRUCTION_SIZE = 4, LONGEST_ADDRESS = 20, NARROWEST_COLUMN = 24 };

struct listed_function {
    struct listing *listing;
    const struct image_function *function;
    struct jitunwind_method method;
    struct jitunwind_finding *findings;
    struct built_frame frame;
    int column_width;
    bool has_heading;
};

bool listing_start(struct listing *listing, const struct image *image, bool only_conflicts)
{
    cs_opt_mem memory = {malloc, calloc, realloc, free, vsnprintf};
    bool is_arm64 = image->arch == JITUNWIND_ARCH_ARM64;
    *listing = (struct listing){.image = image, .only_conflicts = only_conflicts};
    (void)jitunwind_unregister(NULL); /* starts the library; build.mk says why it has not */
    cs_option(0, CS_OPT_MEM, (size_t)&memory);
    return cs_open(is_arm64 ? CS_ARCH_ARM64 : CS_ARCH_X86, is_arm64 ? CS_MODE_ARM : CS_MODE_64,
                   &listing->disassembler) == CS_ERR_OK;
}

/* Appends the text of the instruction at an offset, and returns the instruction's size. */
static size_t disassemble(const struct listed_function *listed, size_t offset, struct text *text)
{
    struct span code = span_from(listed->function->code, offset);
    uint64_t address = listed->function->address + offset;
    cs_insn decoded = {0};
    if (cs_disasm_iter(listed->listing->disassembler, &code.bytes, &code.size, &address,
                       &decoded)) {
        text_format(text, "%s %s", decoded.mnemonic, decoded.op_str);
        return decoded.size;
    }
    text_add(text, "(data)");
    return listed->listing->image->arch == JITUNWIND_ARCH_ARM64 ? ARM64_INSTRUCTION_SIZE : 1;
}

/* Gets the rule from one source, and appends its text, or a dash if there is none. Where the unwind
 * data has a gap the library falls back on analysis, which does not count as the data's rule. */
static bool query_rule(const struct listed_function *listed, enum jitunwind_format format,
                       size_t offset, struct jitunwind_rule *rule, struct text *text)
{
    struct jitunwind_method method = listed->method;
    enum jitunwind_arch arch = listed->listing->image->arch;
    const struct jitunwind_rule_query query = {
        sizeof query, arch, &method, listed->function->address, offset, JITUNWIND_QUERY_EXTENDED};
    method.format = format;
    *rule = (struct jitunwind_rule){.struct_size = sizeof *rule};
    bool has_rule = jitunwind_rule_at(&query, rule) == 0 &&
                    (rule->source == JITUNWIND_SOURCE_ANALYSIS) == (format == JITUNWIND_ANALYZE);
    if (has_rule)
        rule_add_text(text, arch, rule);
    else
        text_add(text, "-");
    return has_rule;
}

/* A first pass over the function, which finds the size of its frame and the width of the column. */
static void measure_function(struct listed_function *listed)
{
    struct text text = {0};
    for (size_t offset = 0; offset < listed->function->code.size;) {
        struct jitunwind_rule rule;
        text_truncate(&text, 0);
        if (query_rule(listed, listed->method.format, offset, &rule, &text))
            built_frame_learn(&listed->frame, listed->listing->image->arch, &rule);
        if ((int)text.length > listed->column_width)
            listed->column_width = (int)text.length;
        offset += disassemble(listed, offset, &text);
    }
    text_free(&text);
}

static void print_heading(struct listed_function *listed)
{
    static const char *const sources[] = {[JITUNWIND_ARM64_XDATA] = ".xdata",
                                          [JITUNWIND_X64_UNWIND_INFO] = "UNWIND_INFO",
                                          [JITUNWIND_EH_FRAME] = ".eh_frame"};
    const struct image_function *function = listed->function;
    const char *name = listed->listing->image->names.bytes + function->name;
    listed->has_heading = true;
    print_line(stdout, "%s at 0x%" PRIx64 ", %zu bytes", *name ? name : "Unnamed code",
               function->address, function->code.size);
    print_line(stdout, ROW, ' ', "address", "instruction", listed->column_width,
               function->is_debug_frame ? ".debug_frame" : sources[listed->method.format],
               "analysis");
}

static size_t print_instruction(struct listed_function *listed, size_t offset)
{
    struct listing *listing = listed->listing;
    struct text instruction = {0};
    struct text stated = {0};
    struct text analysed = {0};
    struct jitunwind_rule rules[2];
    size_t size = disassemble(listed, offset, &instruction);
    bool is_conflict = finding_is_conflict(listed->findings[offset]);
    if (is_conflict || !listing->only_conflicts) {
        bool has_both = query_rule(listed, listed->method.format, offset, &rules[0], &stated);
        has_both &= query_rule(listed, JITUNWIND_ANALYZE, offset, &rules[1], &analysed);
        bool differs = !is_conflict && has_both &&
                       rules_differ(&listed->frame, listing->image->arch, &rules[0], &rules[1]);
        listing->differences += differs;
        char address[LONGEST_ADDRESS];
        (void)snprintf(address, sizeof address, "%" PRIx64, listed->function->address + offset);
        if (!listed->has_heading)
            print_heading(listed);
        bool is_same = has_both && strcmp(text_string(&stated), text_string(&analysed)) == 0;
        print_line(stdout, ROW,
                   is_conflict ? '!'
                   : differs   ? '~'
                               : ' ',
                   address, text_string(&instruction), listed->column_width, text_string(&stated),
                   is_same ? "same" : text_string(&analysed));
    }
    text_free(&instruction);
    text_free(&stated);
    text_free(&analysed);
    return size;
}

/* Adds the function's findings to the totals. Returns whether any of them is a conflict. */
static bool count_findings(struct listed_function *listed)
{
    struct listing *listing = listed->listing;
    size_t conflicts_before = listing->conflicts;
    for (size_t i = 0; i < listed->function->code.size; i++) {
        uint8_t verdict = listed->findings[i].verdict;
        listing->instructions += verdict != JITUNWIND_NO_INSTRUCTION;
        listing->conflicts += finding_is_conflict(listed->findings[i]);
        listing->unchecked +=
            verdict == JITUNWIND_RULE_MISSING || verdict == JITUNWIND_RULE_UNCHECKED;
    }
    return listing->conflicts > conflicts_before;
}

bool listing_print(struct listing *listing, const struct image_function *function)
{
    struct text storage = {0};
    struct listed_function listed = {.listing = listing,
                                     .function = function,
                                     .method = image_method(listing->image, function, &storage),
                                     .findings = image_check(listing->image, function),
                                     .column_width = NARROWEST_COLUMN};
    if (listed.findings && (count_findings(&listed) || !listing->only_conflicts)) {
        measure_function(&listed);
        for (size_t offset = 0; offset < function->code.size;)
            offset += print_instruction(&listed, offset);
        putchar('\n');
    }
    text_free(&storage);
    bool is_checked = listed.findings != NULL;
    free(listed.findings);
    return is_checked;
}

void listing_finish(struct listing *listing)
{
    printf("%zu instructions: ", listing->instructions);
    if (!listing->only_conflicts)
        printf("%zu where the rules differ (~), ", listing->differences);
    printf("%zu in conflict (!), %zu not checked\n", listing->conflicts, listing->unchecked);
    cs_close(&listing->disassembler);
}
