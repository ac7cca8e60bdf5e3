/* Running .NET processes, found through their diagnostics sockets. The functions that return an int
 * return 0, or an errno as ipc_request does. */
#pragma once

#include "cli/dotnet/platform.h"

#include <glob.h>
#include <sys/types.h>

struct process {
    struct text socket; /* a path that works here */
    pid_t pid;          /* as we number it, or 0 if it has no entry in our /proc */
    uint64_t own_pid;   /* as it numbers itself */
    /* Its libc is unknown if it is older than .NET 8 and /proc does not tell. */
    struct platform platform;
    struct text version;
    struct text command_line;
};

/* Whatever these two return, the process must be freed. */
int process_open(const char *socket, struct process *process);
/* By the number that `jitunwind ps` shows: in the process's own TMPDIR, through /proc if need be,
 * and then in ours. ENOENT means that it has no live socket. */
int process_find(pid_t pid, struct process *process);
void process_free(struct process *process);

/* In the form of base/environment.h. It is what the process started with. */
int process_environment(const struct process *process, struct text *environment);

/* Why a process could not be opened, and what to do about it. */
const char *process_error(int error);

/* Each adds paths to a list, which starts from {0} and ends with globfree. */
void sockets_in_folder(const char *folder, glob_t *sockets);
void sockets_of_pid(pid_t pid, glob_t *sockets);

/* Adds /proc/PID/NAME to content. */
int proc_read(pid_t pid, const char *name, struct text *content);
/* The last number on a line of /proc/PID/status, or 0. */
long proc_status_number(pid_t pid, const char *field);
struct platform proc_platform(pid_t pid);
