/* `jitunwind check`: compares the unwind data in a file with its code, and reports each conflict:
 * an instruction at which the code proves the data false. */
#include "cli/command.h"

#include "base/files.h"
#include "cli/explain/image.h"
#include "cli/explain/rules.h"
#include "cli/support/terminal.h"

#include <cJSON.h>
#include <inttypes.h>
#include <stdlib.h>

enum { LONGEST_PADDING = 63, LONGEST_NAME = 4096 };

struct totals {
    size_t functions;
    size_t instructions;
    size_t conflicts;
    size_t without_rule;
    size_t unproved;
    size_t functions_in_conflict;
};

/* The results for one file. They are added to the JSON array `functions`, or printed if that is
 * NULL. */
struct report {
    const char *path;
    const struct image *image;
    cJSON *functions;
    struct totals totals;
};

static void add_string(cJSON *object, const char *key, const char *string)
{
    struct text valid = {0};
    text_add_valid(&valid, string, LONGEST_NAME);
    cJSON_AddStringToObject(object, key, text_string(&valid));
    text_free(&valid);
}

static void add_counts(cJSON *object, const struct totals *totals)
{
    cJSON_AddNumberToObject(object, "instructions", (double)totals->instructions);
    cJSON_AddNumberToObject(object, "conflicts", (double)totals->conflicts);
    cJSON_AddNumberToObject(object, "without_rule", (double)totals->without_rule);
    cJSON_AddNumberToObject(object, "unproved", (double)totals->unproved);
}

static void add_stated_rule(const struct image *image, const struct image_function *function,
                            size_t offset, struct text *text)
{
    struct text storage = {0};
    struct jitunwind_rule rule = {.struct_size = sizeof rule};
    const struct jitunwind_method method = image_method(image, function, &storage);
    const struct jitunwind_rule_query query = {
        sizeof query, image->arch, &method, function->address, offset, JITUNWIND_QUERY_EXTENDED};
    if (jitunwind_rule_at(&query, &rule) == 0)
        rule_add_text(text, image->arch, &rule);
    text_free(&storage);
}

/* One mistake in the unwind data usually affects a run of instructions, so each run of equal
 * findings is reported once. */
static void report_faults(const struct report *report, const struct image_function *function,
                          const struct jitunwind_finding *findings, cJSON *faults)
{
    for (size_t first = 0, end; first < function->code.size; first = end) {
        struct text cause = {0};
        struct text rule = {0};
        size_t count = 1;
        for (end = first + 1; end < function->code.size; end++) {
            bool is_same = memcmp(&findings[end], &findings[first], sizeof *findings) == 0;
            if (!is_same && findings[end].verdict != JITUNWIND_NO_INSTRUCTION)
                break;
            count += is_same;
        }
        if (!finding_is_conflict(findings[first]))
            continue;
        finding_add_text(&cause, report->image->arch, findings[first]);
        add_stated_rule(report->image, function, first, &rule);
        if (faults) {
            cJSON *entry = cJSON_CreateObject();
            cJSON_AddItemToArray(faults, entry);
            cJSON_AddNumberToObject(entry, "offset", (double)first);
            cJSON_AddNumberToObject(entry, "instructions", (double)count);
            add_string(entry, "cause", text_string(&cause));
            add_string(entry, "rule", text_string(&rule));
        } else {
            print_line(stdout, "    +0x%zx, %zu instruction%s: %s in \"%s\"", first, count,
                       count == 1 ? "" : "s", text_string(&cause), text_string(&rule));
        }
        text_free(&cause);
        text_free(&rule);
    }
}

static void report_function(struct report *report, const struct image_function *function,
                            const struct jitunwind_finding *findings)
{
    const char *name = report->image->names.bytes + function->name;
    struct totals own = {0};
    for (size_t i = 0; i < function->code.size; i++) {
        own.instructions += findings[i].verdict != JITUNWIND_NO_INSTRUCTION;
        own.conflicts += finding_is_conflict(findings[i]);
        own.without_rule += findings[i].verdict == JITUNWIND_RULE_MISSING;
        own.unproved += findings[i].verdict == JITUNWIND_RULE_UNCHECKED;
    }
    struct totals *all = &report->totals;
    *all = (struct totals){all->functions + 1,
                           all->instructions + own.instructions,
                           all->conflicts + own.conflicts,
                           all->without_rule + own.without_rule,
                           all->unproved + own.unproved,
                           all->functions_in_conflict + (own.conflicts > 0)};
    char address[sizeof "0x" + 2 * sizeof function->address];
    (void)snprintf(address, sizeof address, "0x%" PRIx64, function->address);
    if (report->functions && own.conflicts + own.without_rule + own.unproved > 0) {
        cJSON *entry = cJSON_CreateObject();
        cJSON_AddItemToArray(report->functions, entry);
        add_string(entry, "name", name);
        add_string(entry, "address", address);
        add_counts(entry, &own);
        report_faults(report, function, findings, cJSON_AddArrayToObject(entry, "faults"));
    } else if (own.conflicts > 0) {
        print_line(stdout, "%s: %s at %s:", report->path, *name ? name : "unnamed code", address);
        report_faults(report, function, findings, NULL);
    }
}

/* Counts the bytes of code that have neither a symbol nor unwind data. A short gap between
 * functions is taken to be padding, and is not counted. */
static size_t bytes_in_no_function(const struct image *image)
{
    const struct span *sections = image->sections.items;
    size_t total = 0;
    for (size_t i = 0; i < image->sections.count; i++) {
        const uint8_t *covered = sections[i].bytes;
        const uint8_t *end = covered + sections[i].size;
        for (size_t number = 0; number <= image->functions.count; number++) {
            struct span code = number < image->functions.count ? image->functions.items[number].code
                                                               : (struct span){end, 0};
            if (code.bytes < sections[i].bytes || code.bytes > end)
                continue;
            total += code.bytes - covered > LONGEST_PADDING ? (size_t)(code.bytes - covered) : 0;
            covered = code.bytes + code.size > covered ? code.bytes + code.size : covered;
        }
    }
    return total;
}

static const char *check_functions(struct report *report)
{
    const struct image_function *last = NULL;
    for (size_t i = 0; i < report->image->functions.count; i++) {
        const struct image_function *function = &report->image->functions.items[i];
        if (last && last->code.bytes == function->code.bytes) /* another name for the same code */
            continue;
        struct jitunwind_finding *findings = image_check(report->image, function);
        if (!findings)
            return "out of memory";
        report_function(report, function, findings);
        free(findings);
        last = function;
    }
    return NULL;
}

static void report_totals(const struct report *report, cJSON *entry)
{
    const struct totals *totals = &report->totals;
    size_t outside = bytes_in_no_function(report->image);
    if (entry) {
        add_string(entry, "arch",
                   report->image->arch == JITUNWIND_ARCH_ARM64 ? "aarch64" : "x86_64");
        add_counts(entry, totals);
        cJSON_AddNumberToObject(entry, "bytes_in_no_function", (double)outside);
        return;
    }
    print_line(stdout, "%s: %zu of %zu instructions in conflict, in %zu of %zu functions",
               report->path, totals->conflicts, totals->instructions, totals->functions_in_conflict,
               totals->functions);
    if (totals->without_rule + totals->unproved + outside > 0)
        print_line(
            stdout,
            "%s: not checked: %zu instructions with no rule, %zu that the code says nothing about, "
            "and %zu bytes in no function",
            report->path, totals->without_rule, totals->unproved, outside);
}

/* Returns true if the file could be read and has no conflict. */
static bool check_file(const char *path, cJSON *entry)
{
    struct text file = {0};
    struct image image = {0};
    struct report report = {.path = path, .image = &image};
    int error = file_read(path, &file);
    const char *problem = error ? strerror(error) : image_open(&file, &image);
    if (entry)
        add_string(entry, "path", path);
    if (!problem) {
        report.functions = entry ? cJSON_AddArrayToObject(entry, "functions") : NULL;
        problem = check_functions(&report);
    }
    if (!problem)
        report_totals(&report, entry);
    else
        complain("cannot read %s: %s", path, problem);
    if (problem && entry)
        add_string(entry, "error", problem);
    image_free(&image);
    text_free(&file);
    return !problem && report.totals.conflicts == 0;
}

static int run(const struct options *options)
{
    cJSON *root = options->json ? cJSON_CreateObject() : NULL;
    cJSON *files = cJSON_AddArrayToObject(root, "files");
    bool is_clean = true;
    for (char **path = options->operands; *path; path++) {
        cJSON *entry = files ? cJSON_CreateObject() : NULL;
        cJSON_AddItemToArray(files, entry);
        is_clean &= check_file(*path, entry);
    }
    char *json = cJSON_Print(root);
    if (json)
        puts(json);
    else if (options->json)
        is_clean = complain("out of memory");
    free(json);
    cJSON_Delete(root);
    return is_clean ? EXIT_SUCCESS : EXIT_FAILURE;
}

const struct subcommand check_subcommand = {
    .name = "check",
    .operand_names = "FILE...",
    .summary = "Find unwind data that the code proves false",
    .details =
        "A FILE is an executable, a library, an object file, a ReadyToRun image or a jitdump,\n"
        "for ARM64 or x86-64. The status is 1 if one has a conflict or cannot be read.\n"
        "\"jitunwind explain FILE ADDRESS\" shows a function's code beside its rules.\n\n"
        "Examples:\n"
        "  jitunwind check libcrypto.so.3\n"
        "  jitunwind check --json build/*.o\n",
    .letters = "j",
    .fewest_operands = 1,
    .most_operands = INT32_MAX,
    .run = run,
};
