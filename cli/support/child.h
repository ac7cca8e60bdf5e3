/* A program that the command stands in for: it gets our signals, and we end as it does. */
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct child {
    pid_t pid;
    int status;      /* as from waitpid, once it has ended */
    sigset_t passed; /* blocked in this process from the start on */
    int signals;     /* a descriptor that is readable while child_wait has something to do */
};

/* It gets this process's environment. Returns 0 or an errno. */
int child_start(struct child *child, const char *path, char *const *arguments);

/* Passes on signals for up to that long. Returns whether it has ended. */
bool child_wait(struct child *child, int64_t nanoseconds);

/* Once it has ended. Ctrl-C and SIGTERM are the usual ways to stop a program, and no failure. */
bool child_has_failed(const struct child *child);

/* Ends this process by the signal that ended the child, if one did. Returns a shell's status. */
int child_pass_on_status(const struct child *child);
