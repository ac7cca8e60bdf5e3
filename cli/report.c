/* `jitunwind report`: reads a pprof file, and prints its summary or converts it to other
 * formats. */
#include "cli/command.h"

#include "cli/report/result.h"
#include "cli/report/summary.h"

#include <stdlib.h>

static int run(const struct options *options)
{
    struct saved_profile saved;
    const struct option_list *outputs = &options->outputs;
    for (size_t i = 0; i < outputs->count; i++) {
        if (!result_check(outputs->items[i]))
            return EXIT_FAILURE;
    }
    bool succeeded = result_load(options->operands[0], options->value, &saved);
    for (size_t i = 0; succeeded && i < outputs->count; i++)
        succeeded = result_write(outputs->items[i], &(const struct profile *){&saved.profile}, 1);
    if (succeeded && (outputs->count == 0 || options->has_top))
        summary_print(stdout, &saved.profile, &saved.comments, options->top, false);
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
