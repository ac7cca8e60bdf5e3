/* The application's threads. For the worker alone. */
#pragma once

#include "base/process.h"

#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

struct thread_list {
    const pid_t *ids; /* ascending; valid until the next call */
    size_t count;
    unsigned edition; /* it changes when the list has been read again */
};

/* Reads them again only if their number has changed, or after a second and some CPU time. Returns
 * false, having said why, if they cannot be read. */
bool threads_list(struct thread_list *list);
/* One of them has ended, and another may have taken its place in the count. */
void threads_doubt(void);

/* Reads the start of /proc/self/task/THREAD/NAME, and terminates it. Returns false with errno set.
 */
bool threads_read(pid_t thread, const char *name, char *content, size_t size);
/* Leaves the name as it is if the thread has ended. */
void threads_read_name(pid_t thread, char name[LONGEST_THREAD_NAME]);

enum signal_state { SIGNAL_WELCOME, SIGNAL_BLOCKED, SIGNAL_THREAD_EXITED };

/* Whether a signal would reach a thread now. If the kernel does not say, it is welcome. */
enum signal_state threads_signal_state(pid_t thread, int number);
