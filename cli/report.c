/* `jitunwind report`: reads and merges saved profiles, filters them, and prints tables of what is
 * left or writes it in other formats. */
#include "cli/command.h"

#include "base/files.h"
#include "cli/report/answer_text.h"
#include "cli/report/inputs.h"
#include "cli/report/perf_map.h"
#include "cli/report/result.h"
#include "cli/support/terminal.h"
#include "profile/formats/formats.h"
#include "profile/formats/pprof_reader.h"
#include "profile/symbols/rename.h"

#include <errno.h>
#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

struct report {
    const struct options *options;
    struct query query;
    struct catalog catalog; /* every profile shares it */
    struct inputs inputs[SIDES];
    struct answer answers[PROFILE_KINDS]; /* one for each type of the inputs */
    size_t count;
};

static bool has_piped_input(void)
{
    struct stat status;
    return fstat(STDIN_FILENO, &status) == 0 && !S_ISCHR(status.st_mode);
}

static bool is_page(const char *path)
{
    return format_of(path)->write == format_html;
}

static bool check_paths(const struct options *options)
{
    const char *symbols = options->query.symbols;
    int kind = symbols ? file_check_regular(symbols) : EISDIR;
    if (kind != EISDIR)
        return complain("cannot use --symbols %s: %s", symbols,
                        strerror(kind && kind != ENOEXEC ? kind : ENOTDIR));
    for (size_t i = 0; i < options->outputs.count; i++) {
        const char *path = options->outputs.items[i];
        if (!result_check(path))
            return false;
        if (options->query.bases.count > 0 && !is_page(path))
            return complain("%s cannot hold a comparison; with --base, write an .html file", path);
    }
    return true;
}

static bool read_inputs(struct report *report)
{
    const struct options *options = report->options;
    const struct option_list *bases = &options->query.bases;
    const char *const *paths = (const char *const *)options->operands;
    const char *const standard_input[] = {STANDARD_INPUT};
    size_t count = 0;
    while (paths[count])
        count++;
    for (enum side side = 0; side < SIDES; side++)
        report->inputs[side] =
            (struct inputs){.catalog = &report->catalog, .value = options->value};
    if (!inputs_read(&report->inputs[SIDE_PROFILE], count ? paths : standard_input,
                     count ? count : 1))
        return false;
    return bases->count == 0 || inputs_read(&report->inputs[SIDE_BASE], bases->items, bases->count);
}

/* A perf map's addresses mean nothing in another process. */
static bool is_one_process(const struct report *report)
{
    const struct inputs *inputs = &report->inputs[SIDE_PROFILE];
    return inputs->count == 1 && inputs->merges[0].parts.count == 1 &&
           report->inputs[SIDE_BASE].count == 0;
}

static bool name_frames(struct report *report)
{
    const char *directory = report->options->query.symbols;
    size_t named = 0;
    for (enum side side = 0; side < SIDES; side++) {
        struct inputs *inputs = &report->inputs[side];
        for (size_t i = 0; (directory || inputs->has_addresses_only) && i < inputs->count; i++) {
            struct profile *profile = &inputs->merges[i].profile;
            if (!rename_native_frames(profile, directory, &named))
                return complain("out of memory");
            if (directory && inputs->has_addresses_only && is_one_process(report) &&
                !perf_map_name_frames(profile, directory, &named))
                return false;
        }
    }
    if (directory && named == 0)
        complain("no file in %s names any of the profile's unnamed frames", directory);
    return true;
}

/* Returns the base of a merge's type, after giving the two one unit. */
static const struct merge *find_base(struct inputs *bases, struct merge *merge)
{
    for (struct merge *base = bases->merges; base < bases->merges + bases->count; base++) {
        if (!merge_accepts(base, &merge->profile))
            continue;
        merge_take_finer_unit(base, &merge->profile);
        merge_take_finer_unit(merge, &base->profile);
        return base;
    }
    const struct value_type *ours = shown_type(&merge->profile);
    const struct value_type *theirs = shown_type(&bases->merges[0].profile);
    complain("cannot compare %s (%s) with a base of %s (%s); --value chooses a sample type",
             ours->name, ours->unit, theirs->name, theirs->unit);
    return NULL;
}

static bool find_answers(struct report *report)
{
    struct inputs *inputs = &report->inputs[SIDE_PROFILE];
    struct inputs *bases = &report->inputs[SIDE_BASE];
    while (report->count < inputs->count) {
        struct merge *merge = &inputs->merges[report->count];
        struct answer *answer = &report->answers[report->count++];
        answer->wholes[SIDE_PROFILE] = merge;
        answer->wholes[SIDE_BASE] = bases->count ? find_base(bases, merge) : NULL;
        if ((bases->count && !answer->wholes[SIDE_BASE]) || !query_answer(&report->query, answer))
            return false;
    }
    return true;
}

/* Checks every name before any file is written. A name that has a type in it is known only now. */
static bool loses_nothing(const struct report *report, const char *output,
                          const struct result *results)
{
    struct text paths[PROFILE_KINDS] = {0};
    size_t count = result_paths(output, results, report->count, paths);
    bool is_safe = true;
    for (size_t i = 0; is_safe && i < count; i++) {
        const char *path = text_string(&paths[i]);
        for (enum side side = 0; is_safe && side < SIDES; side++) {
            if (inputs_include(&report->inputs[side], path))
                is_safe = complain("%s is both read and written; write to another file", path);
        }
        for (size_t earlier = 0; is_safe && earlier < i; earlier++) {
            if (strcmp(text_string(&paths[earlier]), path) == 0)
                is_safe = complain("two types would be written to %s; convert them apart", path);
        }
    }
    for (size_t i = 0; i < count; i++)
        text_free(&paths[i]);
    return is_safe;
}

static bool write_outputs(const struct report *report)
{
    const struct option_list *outputs = &report->options->outputs;
    struct result results[PROFILE_KINDS];
    bool has_samples = false;
    for (size_t i = 0; i < report->count; i++) {
        const struct answer *answer = &report->answers[i];
        const struct profile *base = &answer->selections[SIDE_BASE].profile;
        bool groups_by_time =
            query_groups_by_time(&report->query, &answer->wholes[SIDE_PROFILE]->profile);
        results[i] =
            (struct result){.profile = &answer->selections[SIDE_PROFILE].profile,
                            .base = answer->wholes[SIDE_BASE] ? base : NULL,
                            .merge = answer->wholes[SIDE_PROFILE],
                            .note = answer->scaling.bytes,
                            .root_label = groups_by_time ? NULL : report->options->query.by};
        has_samples |= results[i].profile->stacks.count + base->stacks.count > 0;
    }
    if (outputs->count > 0 && !has_samples && query_selects(&report->query))
        return complain("no samples match, so nothing is written");
    for (size_t i = 0; i < outputs->count; i++) {
        if (!loses_nothing(report, outputs->items[i], results))
            return false;
    }
    for (size_t i = 0; i < outputs->count; i++) {
        if (!result_write_each(outputs->items[i], results, report->count))
            return false;
    }
    return true;
}

/* A method need only be in one of the types. */
static bool print_answers(const struct report *report)
{
    bool succeeded = false;
    for (size_t i = 0; i < report->count; i++) {
        if (i > 0)
            putchar('\n');
        succeeded |= answer_print(report->options, &report->query, &report->answers[i],
                                  &report->inputs[SIDE_PROFILE].comments[i]);
    }
    return succeeded;
}

static int answer_query(struct report *report)
{
    const struct options *options = report->options;
    if (!options->operands[0] && !has_piped_input()) {
        complain("report: it needs FILE; see jitunwind report --help");
        return EXIT_USAGE;
    }
    if (!query_start(&report->query, &options->query))
        return EXIT_USAGE;
    if (!check_paths(options) || !read_inputs(report) || !name_frames(report))
        return EXIT_FAILURE;
    if (!query_match_frames(&report->query, &report->catalog))
        return EXIT_USAGE;
    if (!find_answers(report) || !write_outputs(report))
        return EXIT_FAILURE;
    return !answer_is_wanted_as_text(options) || print_answers(report) ? EXIT_SUCCESS
                                                                       : EXIT_FAILURE;
}

static int run(const struct options *options)
{
    struct report report = {.options = options};
    int status = answer_query(&report);
    for (size_t i = 0; i < report.count; i++)
        answer_free(&report.answers[i]);
    for (enum side side = 0; side < SIDES; side++)
        inputs_free(&report.inputs[side]);
    query_free(&report.query);
    catalog_free(&report.catalog);
    return status;
}

const struct subcommand report_subcommand = {
    .name = "report",
    .operand_names = "FILE...",
    .summary = "Query, merge, compare or convert saved profiles",
    .details =
        "A FILE is pprof, folded stacks or a gperftools CPU profile, with or without gzip. It may\n"
        "also be a directory, or - for standard input. Several are merged. Filters apply to the\n"
        "files that -o writes, too. SELF is what a method used itself, and TOTAL includes what\n"
        "it called.\n\n"
        "Examples:\n"
        "  jitunwind report -n 30 --sort total cpu.pb.gz\n"
        "  jitunwind report cpu.pb.gz --by time\n"
        "  jitunwind report cpu.pb.gz --from 31 --to 33 --callers Cart.Total\n"
        "  jitunwind report cpu.pb.gz --label thread=Worker -o worker.html\n"
        "  jitunwind report new.pb.gz --base old.pb.gz -o change.html\n",
    .letters = "onv",
    .takes_query = true,
    .most_operands = INT_MAX,
    .run = run,
};
