/* `jitunwind doctor`: finds out what it can about a process or a program, and then runs the checks
 * in doctor/ on it. */
#include "cli/command.h"

#include "base/files.h"
#include "cli/doctor/target.h"
#include "cli/dotnet/search.h"
#include "cli/support/paths.h"
#include "cli/support/terminal.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

static bool describe_program(const char *name, struct target *target)
{
    struct text path = {0};
    int error = path_add_program(&path, name ? name : "dotnet");
    for (char **variable = environ; *variable; variable++)
        text_add_bytes(&target->environment, *variable, strlen(*variable) + 1);
    target->platform = platform_of_program(text_string(&path));
    target->program = program_examine(text_string(&path));
    target->runtime_version = runtime_version_of_program(text_string(&path));
    if (!error || !name)
        print_line(stdout, "This environment, for %s (%s-%s):",
                   error ? "this machine's programs" : text_string(&path),
                   architecture_name(target->platform.architecture),
                   libc_name(target->platform.libc));
    text_free(&path);
    return !error || !name || complain("cannot run %s: %s", name, strerror(error));
}

static void describe_by_socket(const struct process *process, struct target *target)
{
    struct text probe = {0};
    target->platform = process->platform;
    target->pid =
        process->pid && proc_read(process->pid, "environ", &probe) == 0 ? process->pid : 0;
    target->has_unreachable_files = !target->pid;
    target->runtime_version = process_major_version(process);
    text_free(&probe);
    print_line(stdout, "Process %" PRIu64 ", on .NET %s (%s-%s):",
               process->pid ? (uint64_t)process->pid : process->own_pid,
               text_string(&process->version), architecture_name(target->platform.architecture),
               libc_name(target->platform.libc));
    report_ok("it answers on %s", text_string(&process->socket));
}

/* A process that does not answer on its diagnostics socket can still be examined through /proc. */
static bool describe_by_proc(pid_t pid, int socket_error, struct target *target)
{
    int error = proc_read(pid, "environ", &target->environment);
    if (error == ENOENT)
        return complain("there is no process %d here, and %s", pid, process_error(socket_error));
    if (error)
        return complain("cannot examine process %d: %s", pid, process_error(error));
    target->pid = pid;
    target->platform = proc_platform(pid);
    target->program = program_examine_process(pid);
    target->runtime_version = runtime_version_of_process(pid);
    print_line(stdout, "Process %d (%s-%s):", pid, architecture_name(target->platform.architecture),
               libc_name(target->platform.libc));
    target->socket_error = socket_error;
    return true;
}

static bool describe_process(const struct options *options, struct target *target)
{
    struct process process;
    const char *given = options->socket ? options->socket : options->operands[0];
    pid_t pid;
    int error = process_find_given(options, &process, &pid);
    target->is_running = true;
    if (!error)
        error = process_environment(&process, &target->environment);
    if (!error)
        describe_by_socket(&process, target);
    process_free(&process);
    if (error && !pid)
        return error != ECANCELED && complain("%s: %s", given, process_error(error));
    return !error || describe_by_proc(pid, error, target);
}

static void examine(struct target *target)
{
    if (target->program.kind == PROGRAM_NATIVE || target->program.kind == PROGRAM_NATIVE_AOT) {
        check_without_coreclr(target);
    } else {
        check_diagnostics(target);
        check_profiler(target);
        check_startup_hooks(target);
        check_inlining(target);
    }
    check_preload(target);
    check_copies(target);
    check_system_calls(target);
    check_settings(target);
    check_health(target);
    if (target->problems == 0)
        print_line(stdout, "No problem was found.");
    else
        print_line(stdout, "%u %s found.", target->problems,
                   target->problems == 1 ? "problem was" : "problems were");
}

static int run(const struct options *options)
{
    struct target target = {0};
    if (!!options->operands[0] + !!options->socket + !!options->program > 1) {
        complain("doctor: give only one of PID, NAME, --socket and --program");
        return EXIT_USAGE;
    }
    bool is_described = options->operands[0] || options->socket
                            ? describe_process(options, &target)
                            : describe_program(options->program, &target);
    if (is_described)
        examine(&target);
    text_free(&target.environment);
    return is_described && target.problems == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}

const struct subcommand doctor_subcommand = {
    .name = "doctor",
    .operand_names = "[PID | NAME]",
    .summary = "Say why profiling would not start, and how to fix it",
    .details =
        "It examines a running process and its agent's health, or else this environment. If that\n"
        "names a Pyroscope server, it sends an empty upload there. The exit status is 1 if it\n"
        "finds a problem.\n\n"
        "Examples:\n"
        "  jitunwind doctor\n"
        "  jitunwind doctor --program ./server\n"
        "  jitunwind doctor 1\n",
    .letters = "sp",
    .most_operands = 1,
    .run = run,
};
