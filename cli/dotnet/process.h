/* Finds running .NET processes through their diagnostics sockets, and asks them about themselves.
 * The functions that return an int return 0, or an errno as ipc_request does. */
#pragma once

#include "cli/dotnet/platform.h"

#include <glob.h>
#include <sys/types.h>

struct process {
    struct text socket; /* a path that is valid for this process */
    pid_t pid;          /* its id in our PID namespace, or 0 if it has none there */
    uint64_t own_pid;   /* its id in its own namespace */
    /* The C library is unknown if the runtime is older than .NET 8 and /proc does not reveal it. */
    struct platform platform;
    struct text version;
    struct text command_line;
    struct text assembly; /* the entry assembly's name */
};

/* Opens the process behind a socket. After this or process_find, the caller must call process_free,
 * even on failure. */
int process_open(const char *socket, struct process *process);
/* Opens a process by the id that `jitunwind ps` shows. It looks for the socket in the process's own
 * TMPDIR, through /proc, and then in ours. ENOENT means that it has no live socket. */
int process_find(pid_t pid, struct process *process);
void process_free(struct process *process);
unsigned process_major_version(const struct process *process);

/* Appends the environment that the process started with, in the form of
 * cli/support/environment.h. */
int process_environment(const struct process *process, struct text *environment);

/* Returns a message that says why a process could not be opened, and what to do about it. */
const char *process_error(int error);

/* Both add the paths of diagnostics sockets to a list. The caller zeroes the list first, and frees
 * it with globfree. */
void sockets_in_directory(const char *directory, glob_t *sockets);
void sockets_of_pid(pid_t pid, glob_t *sockets);

/* Appends the file /proc/PID/NAME to `content`. */
int proc_read(pid_t pid, const char *name, struct text *content);
/* Returns the last number on a field's line in /proc/PID/status, or 0. */
long proc_status_number(pid_t pid, const char *field);
struct platform proc_platform(pid_t pid);
