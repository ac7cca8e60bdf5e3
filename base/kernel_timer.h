/* POSIX timers, made directly with the kernel's calls. musl's own functions hide the kernel's ids,
 * and its struct sigevent has no field for the thread that is to get the signal. */
#pragma once

#include "base/host.h"

#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <time.h>
#include <unistd.h>

/* The kernel's struct sigevent. */
struct kernel_event {
    uint64_t value;
    int32_t signal_number;
    int32_t notify;
    int32_t thread;
    int32_t padding[11];
};

/* Both return false with errno set. */
static inline bool kernel_timer_create(clockid_t clock, const struct kernel_event *event, int *id)
{
    return syscall(SYS_timer_create, clock, event, id) == 0;
}

static inline bool kernel_timer_set(int id, const struct itimerspec *times, struct itimerspec *left)
{
    return syscall(SYS_timer_settime, id, 0, times, left) == 0;
}

static inline void kernel_timer_delete(int id)
{
    syscall(SYS_timer_delete, id);
}

/* Whether a timer on a thread's whole CPU time can fire just as the thread enters a blocking call,
 * and so make that fail with EINTR. One that counts only user time cannot. */
static inline bool kernel_timers_interrupt_calls(void)
{
    /* From these versions on, CPU timers are handled on the way back to user mode. */
    enum { MAJOR = 5, MINOR = HOST_IS_ARM64 ? 16 : 9, BASE = 10 };
    struct utsname name;
    unsigned numbers[2] = {0};
    if (uname(&name) != 0)
        return true;
    /* Newer glibc renames strtol, so the preloaded library would not find that in musl. */
    const char *at = name.release;
    for (size_t i = 0; i < 2; i++, at += *at == '.') {
        for (; *at >= '0' && *at <= '9'; at++)
            numbers[i] = numbers[i] * BASE + (unsigned)(*at - '0');
    }
    return numbers[0] < MAJOR || (numbers[0] == MAJOR && numbers[1] < MINOR);
}
