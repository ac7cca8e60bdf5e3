/* Runs a program as if the command were not in between: signals are forwarded to it, and the
 * command ends with its status. */
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct child {
    pid_t pid;
    int status;      /* from waitpid, once the child has ended */
    sigset_t passed; /* the signals that we wait for; child_start blocks them */
    int signals;     /* a signalfd, which is readable while child_wait has work to do */
};

/* Starts the program with this process's environment. Returns 0 or an errno. */
int child_start(struct child *child, const char *path, char *const *arguments);

/* Waits for a signal for up to that long, and forwards it. Returns whether the child has ended. */
bool child_wait(struct child *child, int64_t nanoseconds);

/* Call this once the child has ended. Ctrl-C and SIGTERM are the usual ways to stop a program, so
 * they do not count as failures. */
bool child_has_failed(const struct child *child);

/* If a signal ended the child, this raises the same signal. Otherwise, or if this process survives
 * that, it returns the exit status that a shell would report. */
int child_pass_on_status(const struct child *child);
