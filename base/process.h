/* Helpers for this process's threads and its files in /proc. */
#pragma once

#include <errno.h>
#include <stdbool.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { LONGEST_THREAD_NAME = 16 }; /* the kernel's limit, with the terminator */

static inline pid_t current_thread_id(void)
{
    return (pid_t)syscall(SYS_gettid);
}

static inline bool thread_exists(pid_t thread)
{
    return syscall(SYS_tgkill, getpid(), thread, 0) == 0 || errno != ESRCH;
}

static inline bool first_thread_has_ended(void)
{
    char first;
    return readlink("/proc/self/exe", &first, 1) < 0 && errno == ENOENT;
}

/* Gives the path of one of this process's files in /proc, as in PROC_FILE("maps"). The files under
 * /proc/self are empty once the main thread has ended. They are preferred until then, because
 * user-mode QEMU emulates only those. */
#define PROC_FILE(name) (first_thread_has_ended() ? "/proc/thread-self/" name : "/proc/self/" name)
