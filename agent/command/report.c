#include "command/command.h"

#include "command/profile/result.h"
#include "command/profile/summary.h"

#include <stdlib.h>

static int run(const struct options *options)
{
    struct saved_profile saved;
    if (options->output && !result_check(options->output))
        return EXIT_FAILURE;
    bool succeeded = result_load(options->operands[0], options->value, &saved);
    if (succeeded && options->output)
        succeeded = result_write(options->output, &saved.profile);
    else if (succeeded)
        summary_print(stdout, &saved, options->top, false);
    saved_free(&saved);
    return succeeded ? EXIT_SUCCESS : EXIT_FAILURE;
}

const struct subcommand report_subcommand = {
    .name = "report",
    .operand_names = "FILE",
    .summary = "Print the top methods of a saved pprof profile, or convert it",
    .details = "FILE may come from any profiler, with or without gzip. SELF is what a method used\n"
               "itself, and TOTAL includes what it called.\n\n"
               "Examples:\n"
               "  jitunwind report -n 30 cpu.pb.gz\n"
               "  jitunwind report cpu.pb.gz -o cpu.html\n"
               "  jitunwind report --value alloc_objects alloc.pb.gz\n",
    .letters = "onv",
    .fewest_operands = 1,
    .most_operands = 1,
    .run = run,
};
