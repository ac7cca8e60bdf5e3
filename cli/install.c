/* `jitunwind install`: writes what a container needs to be profiled from its start. */
#include "cli/command.h"

#include "agent/settings/settings.h"
#include "base/files.h"
#include "cli/dotnet/agents.h"
#include "cli/support/terminal.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

/* embedded.S defines these. The size is 0 if the command was built without the hook. */
extern const uint8_t startup_hook[];
extern const uint64_t startup_hook_size;

/* The copy lets `doctor` run in a container whose image has no tools. */
static bool write_command(const char *directory)
{
    struct text command = {0};
    int error = file_read_regular("/proc/self/exe", &command);
    bool is_written = error ? complain("cannot read /proc/self/exe: %s", strerror(error))
                            : install_file(directory, "jitunwind", span_of(&command));
    text_free(&command);
    return is_written;
}

static bool install(const char *directory)
{
    struct span hook = {startup_hook, startup_hook_size};
    if (!agents_install(directory) || !write_command(directory) ||
        (hook.size && !install_file(directory, "Jitunwind.dll", hook)))
        return false;
    printf("CORECLR_ENABLE_PROFILING=1\nCORECLR_PROFILER=" OUR_CLSID
           "\nCORECLR_PROFILER_PATH=%s/" AGENT_FILE "\n",
           directory);
    if (hook.size)
        printf("DOTNET_STARTUP_HOOKS=%s/Jitunwind.dll\n", directory);
    else
        complain("this build has no start-up hook, so requests will have no route labels; `make "
                 "managed command` builds one that has");
    return true;
}

static int run(const struct options *options)
{
    const char *given = options->operands[0];
    int error = directory_make(given, PUBLIC_MODE);
    char *directory = error ? NULL : realpath(given, NULL);
    bool succeeded = false;
    if (!directory)
        complain("cannot make the directory %s: %s", given, strerror(error ? error : errno));
    else if (strchr(directory, ':') || !is_one_line(directory))
        complain("the runtime cannot load from %s: its path has a colon or a control character",
                 directory);
    else
        succeeded = install(directory);
    free(directory);
    return succeeded ? EXIT_SUCCESS : EXIT_FAILURE;
}

const struct subcommand install_subcommand = {
    .name = "install",
    .operand_names = "DIRECTORY",
    .summary = "Write the agent and the start-up hook, and print the variables that load them",
    .details =
        "It needs no shell, so it can be an init container's command. It also writes a copy of\n"
        "itself, for running doctor in the application's container.\n\n"
        "Examples:\n"
        "  jitunwind install /jitunwind\n"
        "  env $(jitunwind install ~/profiler) dotnet app.dll\n",
    .letters = "",
    .fewest_operands = 1,
    .most_operands = 1,
    .run = run,
};
