#include "cli/command.h"

#include "base/files.h"
#include "cli/doctor/target.h"
#include "cli/dotnet/process.h"
#include "cli/support/paths.h"
#include "cli/support/terminal.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

enum { DECIMAL = 10 };

static bool admit_program(const char *name, struct patient *patient)
{
    struct text path = {0};
    int error = path_add_program(&path, name ? name : "dotnet");
    for (char **variable = environ; *variable; variable++)
        text_add_bytes(&patient->environment, *variable, strlen(*variable) + 1);
    patient->platform = platform_of_program(text_string(&path));
    patient->runtime_version = runtime_version_of_program(text_string(&path));
    if (!error || !name)
        print_line(stdout, "This environment, for %s (%s-%s):",
                   error ? "this machine's programs" : text_string(&path),
                   architecture_name(patient->platform.architecture),
                   libc_name(patient->platform.libc));
    text_free(&path);
    return !error || !name || complain("cannot run %s: %s", name, strerror(error));
}

static void admit_by_socket(const struct process *process, struct patient *patient)
{
    struct text probe = {0};
    patient->platform = process->platform;
    patient->pid =
        process->pid && proc_read(process->pid, "environ", &probe) == 0 ? process->pid : 0;
    patient->hides_files = !patient->pid;
    patient->runtime_version = (unsigned)strtoul(text_string(&process->version), NULL, DECIMAL);
    text_free(&probe);
    print_line(stdout, "Process %" PRIu64 ", on .NET %s (%s-%s):",
               process->pid ? (uint64_t)process->pid : process->own_pid,
               text_string(&process->version), architecture_name(patient->platform.architecture),
               libc_name(patient->platform.libc));
    found_well("it answers on %s", text_string(&process->socket));
}

/* A process that does not answer can still be examined through /proc. */
static bool admit_by_proc(pid_t pid, int socket_error, struct patient *patient)
{
    int error = proc_read(pid, "environ", &patient->environment);
    if (error == ENOENT)
        return complain("there is no process %d here, and %s", pid, process_error(socket_error));
    if (error)
        return complain("cannot examine process %d: %s", pid, process_error(error));
    patient->pid = pid;
    patient->platform = proc_platform(pid);
    patient->runtime_version = runtime_version_of_process(pid);
    print_line(stdout, "Process %d (%s-%s):", pid,
               architecture_name(patient->platform.architecture),
               libc_name(patient->platform.libc));
    patient->socket_error = socket_error;
    return true;
}

static bool admit_process(const struct options *options, struct patient *patient)
{
    struct process process;
    pid_t pid = options->socket ? 0 : options_process_id(options->operands[0]);
    int error = pid ? process_find(pid, &process) : process_open(options->socket, &process);
    patient->is_running = true;
    if (!error)
        error = process_environment(&process, &patient->environment);
    if (!error)
        admit_by_socket(&process, patient);
    process_free(&process);
    if (error && !pid)
        return complain("%s: %s", options->socket, process_error(error));
    return !error || admit_by_proc(pid, error, patient);
}

static void examine(struct patient *patient)
{
    check_diagnostics(patient);
    check_profiler(patient);
    check_startup_hooks(patient);
    check_preload(patient);
    check_copies(patient);
    check_system_calls(patient);
    check_settings(patient);
    if (patient->problems == 0)
        print_line(stdout, "No problem was found.");
    else
        print_line(stdout, "%u %s found.", patient->problems,
                   patient->problems == 1 ? "problem was" : "problems were");
}

static int run(const struct options *options)
{
    struct patient patient = {0};
    if (!!options->operands[0] + !!options->socket + !!options->program > 1) {
        complain("doctor: give only one of PID, --socket and --program");
        return EXIT_USAGE;
    }
    bool is_admitted = options->operands[0] || options->socket
                           ? admit_process(options, &patient)
                           : admit_program(options->program, &patient);
    if (is_admitted)
        examine(&patient);
    text_free(&patient.environment);
    return is_admitted && patient.problems == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}

const struct subcommand doctor_subcommand = {
    .name = "doctor",
    .operand_names = "[PID]",
    .summary = "Say why profiling would not start, and how to mend it",
    .details =
        "It examines a running process, or else this environment. If that names a Pyroscope\n"
        "server, it sends an empty upload there. The exit status is 1 if it finds a problem.\n\n"
        "Examples:\n"
        "  jitunwind doctor\n"
        "  jitunwind doctor --program ./server\n"
        "  jitunwind doctor 1\n",
    .letters = "sp",
    .most_operands = 1,
    .run = run,
};
