/* `jitunwind ps`: lists the .NET processes whose diagnostics sockets answer. */
#include "cli/command.h"

#include "base/files.h"
#include "base/intern.h"
#include "cli/dotnet/process.h"
#include "cli/support/paths.h"
#include "cli/support/terminal.h"

#include <dirent.h>
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/stat.h>

enum { DECIMAL = 10 };

static void add_visible_processes(glob_t *sockets)
{
    DIR *proc = opendir("/proc");
    for (const struct dirent *entry; proc && (entry = readdir(proc));) {
        pid_t pid = (pid_t)strtol(entry->d_name, NULL, DECIMAL);
        if (pid > 0)
            sockets_of_pid(pid, sockets);
    }
    if (proc)
        closedir(proc);
}

/* Several paths can lead to one socket, so sockets are told apart by device and inode. */
static bool is_new(struct intern_table *seen, const char *path)
{
    struct stat status;
    if (stat(path, &status) != 0)
        return false;
    const uint64_t identity[] = {status.st_dev, status.st_ino};
    int32_t number = intern(seen, identity, sizeof identity);
    return number == INTERN_FAILED || seen->entries[number].value++ == 0;
}

static void print_process(const struct process *process)
{
    struct text target = {0};
    text_format(&target, "%s-%s", architecture_name(process->platform.architecture),
                libc_name(process->platform.libc));
    print_line(stdout, "%7" PRIu64 "  %-8s  %-15s  %s  %s",
               process->pid ? (uint64_t)process->pid : process->own_pid,
               text_string(&process->version), text_string(&target), text_string(&process->socket),
               text_string(&process->command_line));
    text_free(&target);
}

static size_t list(const glob_t *sockets)
{
    struct intern_table seen = {0};
    size_t count = 0;
    for (size_t i = 0; i < sockets->gl_pathc; i++) {
        const char *path = sockets->gl_pathv[i];
        struct process process;
        if (!is_new(&seen, path))
            continue;
        int error = process_open(path, &process);
        if (!error && count++ == 0)
            print_line(stdout, "%7s  %-8s  %-15s  %-*s  COMMAND", "PID", ".NET", "TARGET",
                       (int)strlen(path), "SOCKET");
        if (!error)
            print_process(&process);
        else if (error != ECONNREFUSED && error != ENOENT)
            complain("%s: %s", path, process_error(error));
        process_free(&process);
    }
    intern_free(&seen);
    return count;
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
        add_visible_processes(&sockets);
    if (list(&sockets) == 0)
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
