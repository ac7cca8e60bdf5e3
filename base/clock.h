/* Reads clocks and converts times. Every time is an int64_t count of nanoseconds. */
#pragma once

#include <errno.h>
#include <semaphore.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/time.h>
#include <sys/types.h>
#include <time.h>

#define MILLISECOND INT64_C(1000000)
#define SECOND INT64_C(1000000000)

/* Returns 0 if the clock no longer exists, as when its thread has ended. It is signal-safe, except
 * that it may change errno. */
static inline int64_t now(clockid_t clock)
{
    struct timespec time = {0};
    clock_gettime(clock, &time);
    return time.tv_sec * SECOND + time.tv_nsec;
}

static inline struct timespec timespec_of(int64_t nanoseconds)
{
    return (struct timespec){nanoseconds / SECOND, nanoseconds % SECOND};
}

/* Returns the id of the CPU clock of one of this process's threads. The encoding is the kernel's
 * make_thread_cpuclock, in include/linux/posix-timers.h. */
static inline clockid_t thread_clock(pid_t thread)
{
    enum { CPUCLOCK_SCHED_PER_THREAD = 6, CPUCLOCK_BITS = 3 };
    return (clockid_t)(~(unsigned)thread << CPUCLOCK_BITS | CPUCLOCK_SCHED_PER_THREAD);
}

/* Returns the id of the clock that counts only the thread's time in user mode. The kernel advances
 * that clock in scheduler ticks. */
static inline clockid_t thread_user_clock(pid_t thread)
{
    return thread_clock(thread) - 1;
}

/* Waits on a semaphore, and returns false if the time ran out first. */
static inline bool wait_for(sem_t *semaphore, int64_t nanoseconds)
{
    const struct timespec deadline = timespec_of(now(CLOCK_REALTIME) + nanoseconds);
    int result;
    do
        result = sem_timedwait(semaphore, &deadline);
    while (result != 0 && errno == EINTR);
    return result == 0;
}

static inline int64_t nanoseconds_of_timeval(struct timeval time)
{
    return time.tv_sec * SECOND + time.tv_usec * (MILLISECOND / 1000);
}
