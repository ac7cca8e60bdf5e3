/* The entry point of the `jitunwind` command: picks a subcommand and runs it. */
#include "cli/command.h"

#include "cli/support/terminal.h"

#include <errno.h>
#include <jitunwind.h>
#include <stdlib.h>
#include <string.h>

static const struct subcommand *const subcommands[] = {
    &record_subcommand,  &attach_subcommand, &ps_subcommand,     &report_subcommand,
    &explain_subcommand, &check_subcommand,  &doctor_subcommand, &install_subcommand,
};

enum { SUBCOMMAND_COUNT = sizeof subcommands / sizeof(struct subcommand *) };

static void print_overview(FILE *stream)
{
    (void)fputs("Usage: jitunwind COMMAND [OPTION...]\n"
                "Profiles .NET and native programs, and reads their profiles.\n\nCommands:\n",
                stream);
    for (size_t i = 0; i < SUBCOMMAND_COUNT; i++)
        print_line(stream, "  %-9s %s", subcommands[i]->name, subcommands[i]->summary);
    (void)fputs("\nOptions:\n"
                "  -h, --help     print this; after a command, its options and examples\n"
                "  -V, --version  print the version\n\n"
                "Example:\n  jitunwind record -o cpu.html -- dotnet app.dll\n",
                stream);
}

static const struct subcommand *find(const char *name)
{
    for (size_t i = 0; i < SUBCOMMAND_COUNT; i++) {
        if (strcmp(name, subcommands[i]->name) == 0)
            return subcommands[i];
    }
    complain("there is no command called \"%s\"; jitunwind --help lists them", name);
    exit(EXIT_USAGE);
}

static int dispatch(int count, char **arguments)
{
    const char *word = arguments[0];
    if (strcmp(word, "--version") == 0 || strcmp(word, "-V") == 0) {
        puts("jitunwind " JITUNWIND_VERSION);
    } else if (strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0 ||
               strcmp(word, "help") == 0) {
        if (count > 1)
            options_print_help(find(arguments[1]));
        else
            print_overview(stdout);
    } else {
        struct options options;
        const struct subcommand *subcommand = find(word);
        options_read(subcommand, count, arguments, &options);
        return subcommand->run(&options);
    }
    return EXIT_SUCCESS;
}

int main(int count, char **arguments)
{
    if (count < 2) {
        print_overview(stderr);
        return EXIT_USAGE;
    }
    int status = dispatch(count - 1, arguments + 1);
    if (fflush(stdout) != 0 || ferror(stdout)) {
        complain("cannot write to standard output: %s", strerror(errno));
        return EXIT_FAILURE;
    }
    return status;
}
