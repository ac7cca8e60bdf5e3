#include "cli/explain/listing.h"

#include "cli/explain/rules.h"
#include "cli/support/terminal.h"

#include <capstone/capstone.h>
#include <inttypes.h>
#include <stdlib.h>

#define ROW "%c %8s  %-40s  %-*s  %s"

enum { ARM64_INSTRUCTION_SIZE = 4, LONGEST_ADDRESS = 20, NARROWEST_COLUMN = 24 };

struct subject {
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

/* Adds the instruction's text, and returns its size. */
static size_t disassemble(const struct subject *subject, size_t offset, struct text *text)
{
    struct span code = span_from(subject->function->code, offset);
    uint64_t address = subject->function->address + offset;
    cs_insn decoded = {0};
    if (cs_disasm_iter(subject->listing->disassembler, &code.bytes, &code.size, &address,
                       &decoded)) {
        text_format(text, "%s %s", decoded.mnemonic, decoded.op_str);
        return decoded.size;
    }
    text_add(text, "(data)");
    return subject->listing->image->arch == JITUNWIND_ARCH_ARM64 ? ARM64_INSTRUCTION_SIZE : 1;
}

/* Adds the rule's text, or a dash. Where information has a gap, the library would analyse. */
static bool ask(const struct subject *subject, enum jitunwind_format format, size_t offset,
                struct jitunwind_rule *rule, struct text *text)
{
    struct jitunwind_method method = subject->method;
    enum jitunwind_arch arch = subject->listing->image->arch;
    const struct jitunwind_rule_query query = {
        sizeof query, arch, &method, subject->function->address, offset, JITUNWIND_QUERY_EXTENDED};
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

static void survey(struct subject *subject)
{
    struct text text = {0};
    for (size_t offset = 0; offset < subject->function->code.size;) {
        struct jitunwind_rule rule;
        text_truncate(&text, 0);
        if (ask(subject, subject->method.format, offset, &rule, &text))
            built_frame_learn(&subject->frame, subject->listing->image->arch, &rule);
        if ((int)text.length > subject->column_width)
            subject->column_width = (int)text.length;
        offset += disassemble(subject, offset, &text);
    }
    text_free(&text);
}

static void print_heading(struct subject *subject)
{
    static const char *const sources[] = {[JITUNWIND_ARM64_XDATA] = ".xdata",
                                          [JITUNWIND_X64_UNWIND_INFO] = "UNWIND_INFO",
                                          [JITUNWIND_EH_FRAME] = ".eh_frame"};
    const struct image_function *function = subject->function;
    const char *name = subject->listing->image->names.bytes + function->name;
    subject->has_heading = true;
    print_line(stdout, "%s at 0x%" PRIx64 ", %zu bytes", *name ? name : "Unnamed code",
               function->address, function->code.size);
    print_line(stdout, ROW, ' ', "address", "instruction", subject->column_width,
               function->is_debug_frame ? ".debug_frame" : sources[subject->method.format],
               "analysis");
}

static size_t print_instruction(struct subject *subject, size_t offset)
{
    struct listing *listing = subject->listing;
    struct text instruction = {0};
    struct text stated = {0};
    struct text analysed = {0};
    struct jitunwind_rule rules[2];
    size_t size = disassemble(subject, offset, &instruction);
    bool is_conflict = finding_is_conflict(subject->findings[offset]);
    if (is_conflict || !listing->only_conflicts) {
        bool has_both = ask(subject, subject->method.format, offset, &rules[0], &stated);
        has_both &= ask(subject, JITUNWIND_ANALYZE, offset, &rules[1], &analysed);
        bool differs = !is_conflict && has_both &&
                       rules_differ(&subject->frame, listing->image->arch, &rules[0], &rules[1]);
        listing->differences += differs;
        char address[LONGEST_ADDRESS];
        (void)snprintf(address, sizeof address, "%" PRIx64, subject->function->address + offset);
        if (!subject->has_heading)
            print_heading(subject);
        bool is_same = has_both && strcmp(text_string(&stated), text_string(&analysed)) == 0;
        print_line(stdout, ROW,
                   is_conflict ? '!'
                   : differs   ? '~'
                               : ' ',
                   address, text_string(&instruction), subject->column_width, text_string(&stated),
                   is_same ? "same" : text_string(&analysed));
    }
    text_free(&instruction);
    text_free(&stated);
    text_free(&analysed);
    return size;
}

/* Returns whether there is a conflict among them. */
static bool count_findings(struct subject *subject)
{
    struct listing *listing = subject->listing;
    size_t conflicts_before = listing->conflicts;
    for (size_t i = 0; i < subject->function->code.size; i++) {
        uint8_t verdict = subject->findings[i].verdict;
        listing->instructions += verdict != JITUNWIND_NO_INSTRUCTION;
        listing->conflicts += finding_is_conflict(subject->findings[i]);
        listing->unchecked +=
            verdict == JITUNWIND_RULE_MISSING || verdict == JITUNWIND_RULE_UNCHECKED;
    }
    return listing->conflicts > conflicts_before;
}

bool listing_print(struct listing *listing, const struct image_function *function)
{
    struct text storage = {0};
    struct subject subject = {.listing = listing,
                              .function = function,
                              .method = image_method(listing->image, function, &storage),
                              .findings = image_check(listing->image, function),
                              .column_width = NARROWEST_COLUMN};
    if (subject.findings && (count_findings(&subject) || !listing->only_conflicts)) {
        survey(&subject);
        for (size_t offset = 0; offset < function->code.size;)
            offset += print_instruction(&subject, offset);
        putchar('\n');
    }
    text_free(&storage);
    bool is_checked = subject.findings != NULL;
    free(subject.findings);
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
