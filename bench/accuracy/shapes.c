/* A workload of C functions with frames of many shapes. Each compiler builds it with and without
 * frame pointers and CFI. */
#include <alloca.h>
#include <math.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define KEPT static __attribute__((noinline))

static volatile int sink;

KEPT int leaf(int x)
{
    return x * 3 + sink;
}

static int (*volatile indirect)(int) = leaf;

KEPT int early_exit(int x)
{
    if (x < 0)
        return sink;
    int first = indirect(x);
    if (first % 2)
        return first + indirect(first);
    return indirect(x + first) * indirect(x - first);
}

KEPT int large(int x)
{
    volatile char bytes[70000];
    bytes[x] = 1;
    return early_exit(x) + bytes[x];
}

/* On ARM64, GCC's epilogue loads this frame's size into a register before it restores the saved
 * registers. */
KEPT int with_path(int x)
{
    volatile char path[4096];
    int first = indirect(x);
    path[x] = (char)indirect(first);
    return indirect(path[x]) + first + x;
}

/* These tail calls go to computed addresses, so they look like the jump of a switch. */
static volatile long no_distance;

KEPT int computed_tail(int x)
{
    if (x % 2)
        return ((int (*)(int))((char *)indirect + no_distance))(x);
    volatile int cells[8] = {indirect(x)};
    return ((int (*)(int))((char *)indirect + no_distance))(cells[x % 8]);
}

KEPT int dynamic(int x)
{
    volatile char *bytes = alloca((size_t)x + 1);
    bytes[x] = 1;
    return early_exit(x) + bytes[x];
}

KEPT int aligned(int x)
{
    _Alignas(128) volatile int cell = x;
    return indirect((int)((size_t)&cell % 256)) + cell;
}

KEPT int variadic(int count, ...)
{
    va_list arguments;
    int sum = 0;
    va_start(arguments, count);
    while (count-- > 0)
        sum += indirect(va_arg(arguments, int));
    va_end(arguments);
    return sum;
}

KEPT int tail(int x)
{
    sink = indirect(x);
    return x % 2 ? indirect(x) : early_exit(x);
}

KEPT int table(int x)
{
    switch (x) {
    case 0:
        return large(x) + with_path(x);
    case 1:
        return dynamic(x) * 2;
    case 2:
        return aligned(x) - 3;
    case 3:
        return variadic(9, 1, 2, 3, 4, 5, 6, 7, 8, x) ^ 4;
    case 4:
        return tail(x + 1) + tail(x) + computed_tail(x) + computed_tail(x + 1);
    case 5:
        return early_exit(-x) + early_exit(x);
    default:
        abort();
    }
}

/* The targets of these computed gotos may lie after the function's return, and do not touch its
 * frame, so they can be mistaken for another function. */
KEPT long interpret(const char *code)
{
    static void *const targets[] = {&&call, &&mix, &&end};
    volatile long in_frame = 0;
    long value = in_frame;
    goto *targets[(int)*code++];
call:
    value += leaf((int)value);
    goto *targets[(int)*code++];
mix:
    value = value * 5 ^ 3;
    goto *targets[(int)*code++];
end:
    return value;
}

static const char *volatile bytecode = "\0\1\1\0\1\2";

KEPT int compare(const void *left, const void *right)
{
    return indirect(*(const int *)left) - *(const int *)right * 3;
}

KEPT void on_signal(int number)
{
    if (number == SIGUSR2)
        syscall(SYS_tkill, syscall(SYS_gettid), SIGURG);
    sink = leaf(0) * 0;
}

/* The entry point. Its first calls to the C library go through the PLT's lazy binding. */
__attribute__((visibility("default"))) void shapes(void)
{
    int keys[] = {3, 1, 2};
    char text[32];
    struct timespec now;
    for (int x = sink; x < 6; x++)
        keys[0] += table(x);
    sink = (int)interpret(bytecode) * 0;
    qsort(keys, sizeof keys / sizeof *keys, sizeof *keys, compare);
    clock_getres(CLOCK_MONOTONIC, &now);
    (void)snprintf(text, sizeof text, "%d", keys[0]);
    sink = (int)pow((double)strlen(text), 0.5 + sink) * 0;
    sigaction(SIGUSR2, &(struct sigaction){.sa_handler = on_signal}, NULL);
    sigaction(SIGURG, &(struct sigaction){.sa_handler = on_signal}, NULL);
    syscall(SYS_tkill, syscall(SYS_gettid), SIGUSR2);
    clock_gettime(CLOCK_MONOTONIC, &now); /* last, since stepping may end in it */
}
