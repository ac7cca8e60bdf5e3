/* The application's threads, from /proc/self/task. */
#pragma once

#include "agent/session/own_threads.h"
#include "base/vector.h"

#include <sys/types.h>

/* Start from {0}. It is for the worker alone. */
struct thread_list {
    struct VECTOR(pid_t) ids; /* ascending */
    unsigned edition;         /* it changes whenever the list has been read again */
    nlink_t links;            /* the directory has one for each thread */
    int64_t good_until;
    int64_t good_until_cpu;
};

/* Reads the list again if the number of threads has changed, or after a second and some CPU time.
 * Returns false, having said why, if it cannot be read. */
bool thread_list_update(struct thread_list *list, const struct own_threads *left_out);

/* Makes the next update read the list. One thread may have ended and another taken its place. */
static inline void thread_list_invalidate(struct thread_list *list)
{
    list->links = 0;
}

/* Reads the start of /proc/self/task/THREAD/NAME, and terminates it. Returns false with errno set.
 */
bool thread_read_file(pid_t thread, const char *name, char *content, size_t size);
/* Leaves the name as it is if the thread has ended. */
void thread_read_name(pid_t thread, char name[LONGEST_THREAD_NAME]);

enum signal_state { SIGNAL_UNBLOCKED, SIGNAL_BLOCKED, SIGNAL_THREAD_EXITED };

/* Whether a signal would reach a thread now. If the kernel does not say, it counts as unblocked. */
enum signal_state thread_signal_state(pid_t thread, int number);
