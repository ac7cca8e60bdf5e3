/* `jitunwind ps`: lists the .NET processes whose diagnostics sockets answer. */
#include "cli/command.h"

#include "cli/dotnet/search.h"
#include "cli/support/paths.h"
#include "cli/support/terminal.h"

#include <dirent.h>
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static void print_process(void *count, const struct process *process)
{
    struct text target = {0};
    if ((*(size_t *)count)++ == 0)
        print_line(stdout, "%7s  %-8s  %-15s  %-*s  COMMAND", "PID", ".NET", "TARGET",
                   (int)process->socket.length, "SOCKET");
    text_format(&target, "%s-%s", architecture_name(process->platform.architecture),
                libc_name(process->platform.libc));
    print_line(stdout, "%7" PRIu64 "  %-8s  %-15s  %s  %s",
               process->pid ? (uint64_t)process->pid : process->own_pid,
               text_string(&process->version), text_string(&target), text_string(&process->socket),
               text_string(&process->command_line));
    text_free(&target);
}

static int run(const struct options *options)
{
    const char *directory = options->operands[0] ? options->operands[0] : temporary_directory();
    DIR *readable = opendir(directory);
    if (readable) {
        closedir(readable);
    } else if (!options->all || options->operands[0]) {
        complain("cannot read %s: %s", directory, strerror(errno));
        return EXIT_FAILURE;
    }
    glob_t sockets = {0};
    sockets_in_directory(directory, &sockets);
    if (options->all)
        sockets_of_visible_processes("", &sockets);
    size_t count = 0;
    processes_visit(&sockets, print_process, &count);
    if (count == 0)
        complain("no .NET process answers in %s%s", directory,
                 options->all ? " or in its own directory" : "; --all looks further");
    globfree(&sockets);
    return EXIT_SUCCESS;
}

const struct subcommand ps_subcommand = {
    .name = "ps",
    .operand_names = "[DIRECTORY]",
    .summary = "List the .NET processes that can be profiled",
    .details = "It asks each diagnostics socket in DIRECTORY, which is TMPDIR or /tmp by default.\n"
               "A process in another PID namespace is shown with the id that it has there.\n\n"
               "Examples:\n"
               "  jitunwind ps\n"
               "  jitunwind ps /shared/tmp    # from a sidecar\n"
               "  sudo jitunwind ps --all     # from the host, for every container\n",
    .letters = "A",
    .most_operands = 1,
    .run = run,
};
