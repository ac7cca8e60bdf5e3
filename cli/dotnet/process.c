#include "cli/dotnet/process.h"

#include "base/files.h"
#include "cli/dotnet/ipc.h"
#include "cli/support/environment.h"
#include "cli/support/paths.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/un.h>

enum { TIMEOUT_MILLISECONDS = 3000, COOKIE_SIZE = 16, DECIMAL = 10, LONGEST_PROC_PATH = 64 };

/* The strings in the reply to ProcessInfo3, in order. ProcessInfo2 lacks the last one. */
enum { COMMAND_LINE, SYSTEM, ARCHITECTURE, ASSEMBLY, VERSION, RUNTIME_IDENTIFIER, STRING_COUNT };

int proc_read(pid_t pid, const char *name, struct text *content)
{
    char path[LONGEST_PROC_PATH];
    (void)snprintf(path, sizeof path, "/proc/%d/%s", pid, name);
    return file_read(path, content);
}

long proc_status_number(pid_t pid, const char *field)
{
    struct text status = {0};
    struct text label = {0};
    long number = 0;
    text_format(&label, "\n%s:", field);
    (void)proc_read(pid, "status", &status);
    char *at = (char *)strstr(text_string(&status), text_string(&label));
    for (at = at ? at + label.length : NULL; at && *at == '\t';)
        number = strtol(at + 1, &at, DECIMAL);
    text_free(&status);
    text_free(&label);
    return number;
}

struct platform proc_platform(pid_t pid)
{
    char path[LONGEST_PROC_PATH];
    (void)snprintf(path, sizeof path, "/proc/%d/exe", pid);
    return platform_of_file(path);
}

static struct platform platform_of_reply(const struct text *strings, pid_t pid)
{
    const char *architecture = text_string(&strings[ARCHITECTURE]);
    const char *identifier = text_string(&strings[RUNTIME_IDENTIFIER]);
    struct platform platform = {strcmp(architecture, "arm64") == 0 ? ARCHITECTURE_ARM64
                                : strcmp(architecture, "x64") == 0 ? ARCHITECTURE_X64
                                                                   : ARCHITECTURE_OTHER,
                                LIBC_UNKNOWN};
    /* This may be an emulator's executable, so it counts only if the architectures match. */
    struct platform program = proc_platform(pid);
    if (program.architecture == platform.architecture && program.libc)
        return program;
    if (*identifier)
        platform.libc = strstr(identifier, "musl") ? LIBC_MUSL : LIBC_GNU;
    return platform;
}

static int parse_info(struct span payload, enum ipc_command command, struct process *process)
{
    struct text strings[STRING_COUNT] = {0};
    size_t count = command == IPC_PROCESS_INFO3 ? STRING_COUNT : RUNTIME_IDENTIFIER;
    if (command == IPC_PROCESS_INFO3)
        payload = span_from(payload, sizeof(uint32_t)); /* skips the payload's version */
    process->own_pid = span_number(payload, 0, sizeof process->own_pid);
    payload = span_from(payload, sizeof process->own_pid + COOKIE_SIZE);
    bool is_whole = true;
    for (size_t i = 0; i < count && is_whole; i++)
        is_whole = ipc_take_string(&payload, &strings[i]);
    const char *version = text_string(&strings[VERSION]);
    /* A commit hash follows the plus sign. */
    text_add_bytes(&process->version, version, strcspn(version, "+"));
    text_add(&process->command_line, text_string(&strings[COMMAND_LINE]));
    text_add(&process->assembly, text_string(&strings[ASSEMBLY]));
    process->platform = platform_of_reply(strings, process->pid);
    for (size_t i = 0; i < STRING_COUNT; i++)
        text_free(&strings[i]);
    return is_whole ? 0 : EPROTO;
}

static int ask(const struct process *process, enum ipc_command command, struct ipc_reply *reply)
{
    return ipc_request(text_string(&process->socket), command, (struct span){0},
                       TIMEOUT_MILLISECONDS, reply);
}

static int ask_info(struct process *process, enum ipc_command command)
{
    struct ipc_reply reply;
    int error = ask(process, command, &reply);
    process->pid = reply.peer;
    if (!error)
        error = parse_info(span_of(&reply.payload), command, process);
    ipc_reply_free(&reply);
    return error;
}

int process_open(const char *socket, struct process *process)
{
    *process = (struct process){0};
    text_add(&process->socket, socket);
    int error = ask_info(process, IPC_PROCESS_INFO3);
    return error == EREMOTEIO ? ask_info(process, IPC_PROCESS_INFO2) : error;
}

void process_free(struct process *process)
{
    text_free(&process->socket);
    text_free(&process->version);
    text_free(&process->command_line);
    text_free(&process->assembly);
}

unsigned process_major_version(const struct process *process)
{
    return (unsigned)strtoul(text_string(&process->version), NULL, DECIMAL);
}

int process_environment(const struct process *process, struct text *environment)
{
    struct ipc_reply reply;
    int error = ask(process, IPC_PROCESS_ENVIRONMENT, &reply);
    struct span strings = span_from(span_of(&reply.continuation), sizeof(uint32_t));
    while (ipc_take_string(&strings, environment))
        text_add_bytes(environment, "", 1);
    ipc_reply_free(&reply);
    return error;
}

static void add_escaped(struct text *pattern, const char *literal)
{
    for (; *literal; literal++)
        text_format(pattern, "%s%c", strchr("*?[\\", *literal) ? "\\" : "", *literal);
}

/* Adds the diagnostics sockets in a directory that belong to a process, or to any if `pid` is 0.
 * Their names are dotnet-diagnostic-PID-KEY-socket. If the directory's path is long, the runtime
 * truncates the name to fit a sockaddr_un, so any socket whose name matches as far as it goes is
 * taken. */
static void add_sockets(const char *directory, long pid, glob_t *sockets)
{
    struct text start = {0};
    struct text pattern = {0};
    glob_t candidates = {0};
    text_add(&start, "dotnet-diagnostic-");
    if (pid)
        text_format(&start, "%ld-", pid);
    add_escaped(&pattern, directory);
    text_add(&pattern, "/d*");
    (void)glob(text_string(&pattern), 0, NULL, &candidates);
    for (size_t i = 0; i < candidates.gl_pathc; i++) {
        const char *name = path_leaf(candidates.gl_pathv[i]);
        size_t length = strlen(name) < start.length ? strlen(name) : start.length;
        struct stat status;
        if (strncmp(name, text_string(&start), length) != 0 ||
            stat(candidates.gl_pathv[i], &status) != 0 || !S_ISSOCK(status.st_mode))
            continue;
        text_truncate(&pattern, 0);
        add_escaped(&pattern, candidates.gl_pathv[i]);
        (void)glob(text_string(&pattern), sockets->gl_pathc ? GLOB_APPEND : 0, NULL, sockets);
    }
    globfree(&candidates);
    text_free(&start);
    text_free(&pattern);
}

/* Returns whether the process's TMPDIR is so long that its socket's name may not have fitted. */
static bool has_long_directory(pid_t pid)
{
    struct text environment = {0};
    (void)proc_read(pid, "environ", &environment);
    const char *directory = environment_get(&environment, "TMPDIR");
    bool is_long =
        directory && strlen(directory) + sizeof "/dotnet-diagnostic-4194304-4294967296-socket" >
                         sizeof((struct sockaddr_un *)NULL)->sun_path;
    text_free(&environment);
    return is_long;
}

void sockets_in_directory(const char *directory, glob_t *sockets)
{
    add_sockets(directory, 0, sockets);
}

void sockets_of_pid(pid_t pid, glob_t *sockets)
{
    struct text environment = {0};
    struct text directory = {0};
    if (proc_read(pid, "environ", &environment) == 0) {
        const char *given = environment_get(&environment, "TMPDIR");
        long own_pid = proc_status_number(pid, "NSpid");
        given = given && *given ? given : "/tmp";
        text_format(&directory, "/proc/%d/%s%s", pid, *given == '/' ? "root" : "cwd/", given);
        add_sockets(text_string(&directory), own_pid ? own_pid : pid, sockets);
    }
    text_free(&environment);
    text_free(&directory);
}

int process_find(pid_t pid, struct process *process)
{
    glob_t sockets = {0};
    int result = ENOENT;
    sockets_of_pid(pid, &sockets);
    add_sockets(temporary_directory(), pid, &sockets);
    *process = (struct process){0};
    for (size_t i = 0; i < sockets.gl_pathc && result != 0; i++) {
        process_free(process);
        int error = process_open(sockets.gl_pathv[i], process);
        /* Containers that share a directory may use the same id for different processes. */
        if (error != ECONNREFUSED && (process->pid == pid || process->pid == 0))
            result = error;
    }
    globfree(&sockets);
    return result == ENOENT && has_long_directory(pid) ? ENAMETOOLONG : result;
}

const char *process_error(int error)
{
    switch (error) {
    case ENOENT:
        return "no diagnostics socket was found; from another container, share the process's "
               "TMPDIR directory and set TMPDIR to it";
    case ENAMETOOLONG:
        return "no diagnostics socket was found, and the process's TMPDIR is too long to be sure "
               "of one; restart it with one of under 60 characters";
    case ECONNREFUSED:
        return "nothing listens there, so the process has ended";
    case EACCES:
        return "permission denied; run as the same user as the process";
    case ETIMEDOUT:
        return "no answer in time; the process may be stopped";
    case EPROTO:
    case ECONNRESET:
        return "the answer is not a .NET runtime's";
    case EREMOTEIO:
        return "the runtime refused; it may be older than .NET 6";
    default:
        return strerror(error);
    }
}
