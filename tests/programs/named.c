/* A library for testing how the agent names native frames. Its work is done in static functions. It
 * is built with two values of NAME that have the same length, so that the code lies at the same
 * offsets in both. A third build has no symbols and no unwind tables. */
#include <stdint.h>
#include <sys/syscall.h>
#include <time.h>

#define EXPORT __attribute__((visibility("default")))
#ifndef NAME
#define NAME work_one
#endif

static volatile uint64_t sink = 1;

static double thread_seconds(void)
{
    struct timespec time;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

__attribute__((noinline)) static void NAME(void)
{
    for (int i = 0; i < 100000; i++)
        sink = (sink * 31 + (sink >> 3)) ^ (sink << 7);
}

__attribute__((noinline)) static void other_work(void)
{
    for (int i = 0; i < 100000; i++)
        sink = (sink * 17 + (sink >> 5)) ^ (sink << 3);
}

EXPORT void named_compute(double seconds)
{
    for (double end = thread_seconds() + seconds; thread_seconds() < end;) {
        NAME();
        other_work();
    }
}

/* Makes the system call from a separate function, as glibc does for blocking calls from version
 * 2.41. */
__attribute__((noinline)) static void call_nanosleep(const struct timespec *time)
{
#ifdef __aarch64__
    __asm__ volatile("mov x0, %0; mov x1, 0; mov x8, %1; svc 0" ::"r"(time), "i"(SYS_nanosleep)
                     : "x0", "x1", "x8", "memory");
#else
    long result;
    __asm__ volatile("syscall"
                     : "=a"(result)
                     : "a"(SYS_nanosleep), "D"(time), "S"(0L)
                     : "rcx", "r11", "memory");
#endif
}

EXPORT void named_sleep(double seconds)
{
    call_nanosleep(&(struct timespec){1 + (time_t)seconds, 0});
    sink++;
}
