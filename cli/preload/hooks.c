/* The C library's functions that the preloaded library stands in front of. */
#include "cli/preload/preload.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>

/* The agent steps aside for these. The first two refuse a process that has several threads. The
 * next eight abort it if their result differs between threads, as it does when only the caller has
 * kept its capabilities. The next two fork without calling our hook. The rest would lose the
 * samples that have not been sent. */
/* clang-format off */
#define PAUSING(X)                                                                                 \
    X(unshare) X(setns)                                                                            \
    X(setuid) X(setreuid) X(setresuid) X(setgid) X(setregid) X(setresgid) X(setgroups)             \
    X(initgroups) X(daemon) X(forkpty)                                                                                  \
    X(execve) X(execv) X(execvp) X(execvpe) X(fexecve) X(_exit) X(_Exit)
#define ALL(X) PAUSING(X) X(pthread_create) X(thrd_create) X(fork) X(prctl) X(fopen) X(fopen64) X(sigaction) X(signal)
/* clang-format on */

#define AS_NUMBER(name) HOOK_##name,
#define AS_STRING(name) #name,
enum hook { ALL(AS_NUMBER) HOOK_COUNT };

/* Each takes up to five integers or pointers. Both architectures pass those in registers, so one
 * type serves for all. */
typedef long function(long a, long b, long c, long d, long e);

/* Another library's constructor may call a hook before ours has run. */
static function *next(enum hook hook)
{
    static const char *const names[] = {ALL(AS_STRING)};
    static function *_Atomic found[HOOK_COUNT];
    if (!found[hook])
        found[hook] = (function *)dlsym(RTLD_NEXT, names[hook]);
    return found[hook];
}

/* dlsym is not safe in a signal handler or after a vfork, where some of these are called. */
void hooks_start(void)
{
    for (enum hook hook = 0; hook < HOOK_COUNT; hook++) {
        if (!next(hook))
            (void)dlerror();
    }
}

#define HOOK(name)                                                                                 \
    EXPORTED function hook_##name __asm__(#name);                                                  \
    long hook_##name(long a, long b, long c, long d, long e)

static long call_paused(enum hook hook, long a, long b, long c, long d, long e)
{
    bool is_paused = life_pause();
    long result = next(hook)(a, b, c, d, e);
    if (is_paused)
        life_resume();
    return result;
}

#define AS_PAUSING_HOOK(name)                                                                      \
    HOOK(name)                                                                                     \
    {                                                                                              \
        return call_paused(HOOK_##name, a, b, c, d, e);                                            \
    }
PAUSING(AS_PAUSING_HOOK)

int real_pthread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*run)(void *),
                        void *argument)
{
    return (int)next(HOOK_pthread_create)((long)thread, (long)attributes, (long)run, (long)argument,
                                          0);
}

static long create_thread(enum hook hook, long a, long b, long c, long d, long e)
{
    bool is_unblocked = life_before_thread();
    long result = next(hook)(a, b, c, d, e);
    life_after_thread(is_unblocked);
    return result;
}

struct thread_start {
    thread_greeting *greet;
    void *(*run)(void *argument);
    void *argument;
};

/* It ends in a tail call, so that it is not in the thread's stacks. */
static void *greet_and_run(void *argument)
{
    const struct thread_start start = *(struct thread_start *)argument;
    free(argument);
    start.greet();
    return start.run(start.argument);
}

/* The agent examines a smaller stack before it sends that thread a signal. */
static bool has_large_stack(const pthread_attr_t *attributes)
{
    enum { LARGE_STACK = 128 << 10 };
    size_t size = 0;
    return !attributes ||
           (pthread_attr_getstacksize(attributes, &size) == 0 && size >= LARGE_STACK);
}

HOOK(pthread_create)
{
    thread_greeting *greet = life_thread_greeting();
    struct thread_start *start =
        greet && has_large_stack((const pthread_attr_t *)b) ? malloc(sizeof *start) : NULL;
    if (!start)
        return create_thread(HOOK_pthread_create, a, b, c, d, e);
    *start = (struct thread_start){greet, (void *(*)(void *))c, (void *)d};
    int error = (int)create_thread(HOOK_pthread_create, a, b, (long)greet_and_run, (long)start, e);
    if (error)
        free(start);
    return error; /* NOLINT(clang-analyzer-unix.Malloc): the new thread frees it */
}

HOOK(thrd_create)
{
    return create_thread(HOOK_thrd_create, a, b, c, d, e);
}

EXPORTED pid_t hook_fork(void) __asm__("fork");
pid_t hook_fork(void)
{
    return life_fork((pid_t(*)(void))(void (*)(void))next(HOOK_fork));
}

/* While the timer waits, the program sees the default action for its signal, and may change it. */
static long call_without_handler(enum hook hook, long a, long b, long c)
{
    bool is_withdrawn = life_withdraw_handler((int)a);
    long result = next(hook)(a, b, c, 0, 0);
    if (is_withdrawn)
        life_resume();
    return result;
}

EXPORTED long hook_sigaction(long number, long action, long previous) __asm__("sigaction");
long hook_sigaction(long number, long action, long previous)
{
    return call_without_handler(HOOK_sigaction, number, action, previous);
}

EXPORTED long hook_signal(long number, long handler) __asm__("signal");
long hook_signal(long number, long handler)
{
    return call_without_handler(HOOK_signal, number, handler, 0);
}

int real_sigaction(int number, const struct sigaction *action, struct sigaction *previous)
{
    return (int)next(HOOK_sigaction)(number, (long)action, (long)previous, 0, 0);
}

/* A program that is about to filter its system calls may be killed for any of ours. */
HOOK(prctl)
{
    if ((int)a == PR_SET_NO_NEW_PRIVS || (int)a == PR_SET_SECCOMP)
        jitunwind_preload_retire();
    return next(HOOK_prctl)(a, b, c, d, e);
}

/* V8 logs to stdout if it cannot open its log, or if that is not a regular file. */
static long open_unless_discarded(enum hook hook, long path, long mode)
{
    FILE *nameless = options_discard((const char *)path) ? tmpfile() : NULL;
    return nameless ? (long)nameless : next(hook)(path, mode, 0, 0, 0);
}

EXPORTED long hook_fopen(long path, long mode) __asm__("fopen");
long hook_fopen(long path, long mode)
{
    return open_unless_discarded(HOOK_fopen, path, mode);
}

/* musl's loader knows this name, but its dlsym may not. */
EXPORTED long hook_fopen64(long path, long mode) __asm__("fopen64");
long hook_fopen64(long path, long mode)
{
    return open_unless_discarded(next(HOOK_fopen64) ? HOOK_fopen64 : HOOK_fopen, path, mode);
}
