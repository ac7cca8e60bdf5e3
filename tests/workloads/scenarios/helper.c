/* The native half of the scenarios. It also stands for another profiler in the process: it has its
 * own copy of the library, and it links the drop-in, which contains a third copy. */
#define UNW_LOCAL_ONLY
#include <jitunwind.h>
#include <libunwind.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define EXPORT __attribute__((visibility("default"), noinline))

enum { DEEPEST = 128, LONGEST_NAME = 256, BEYOND_THE_AGENTS_DEPTH = 2000 };

EXPORT void *native_spinner(void *milliseconds)
{
    struct timespec used = {0};
    while (used.tv_sec * 1000 + used.tv_nsec / 1000000 < (intptr_t)milliseconds) {
        for (volatile int i = 0; i < 100000; i++)
            continue;
        clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
    }
    return NULL;
}

/* NOLINTNEXTLINE(misc-no-recursion): a deep stack is the point */
static __attribute__((noinline)) void descend(int depth, void *milliseconds)
{
    if (depth > 0)
        descend(depth - 1, milliseconds);
    else
        native_spinner(milliseconds);
    __asm__ volatile(""); /* not a tail call */
}

static void *deep_spinner(void *milliseconds)
{
    descend(BEYOND_THE_AGENTS_DEPTH, milliseconds);
    return NULL;
}

static void run_on_native_thread(void *(*spinner)(void *), int milliseconds)
{
    pthread_t thread;
    if (pthread_create(&thread, NULL, spinner, (void *)(intptr_t)milliseconds) != 0)
        abort();
    pthread_join(thread, NULL);
}

EXPORT void helper_spin_on_native_thread(int milliseconds)
{
    run_on_native_thread(native_spinner, milliseconds);
}

EXPORT void helper_spin_deep_on_native_thread(int milliseconds)
{
    run_on_native_thread(deep_spinner, milliseconds);
}

static void *named_spinner(void *milliseconds)
{
    pthread_setname_np(pthread_self(), "blocker");
    return native_spinner(milliseconds);
}

/* Blocks every signal, as libraries do that want none of the application's signals on their
 * threads. */
EXPORT void helper_spin_with_signals_blocked(int milliseconds)
{
    sigset_t all;
    sigset_t before;
    pthread_t thread;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    if (pthread_create(&thread, NULL, named_spinner, (void *)(intptr_t)milliseconds) != 0)
        abort();
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    pthread_join(thread, NULL);
}

/* Blocks or unblocks the agent's signal on this thread. */
EXPORT void helper_block_signal(int blocks)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGURG);
    pthread_sigmask(blocks ? SIG_BLOCK : SIG_UNBLOCK, &set, NULL);
}

EXPORT void helper_end_this_thread(void)
{
    syscall(SYS_exit, 0);
}

EXPORT int64_t helper_registered_methods(void)
{
    struct jitunwind_stats stats = {.struct_size = sizeof stats};
    return jitunwind_get_stats(&stats) == 0 ? (int64_t)stats.methods : -1;
}

/* Prints a stack without its first frame, which is a different call site for each walker. */
static void print(const char *walker, void *const *pcs, int depth)
{
    printf("%s", walker);
    for (int i = 1; i < depth; i++) {
        char name[LONGEST_NAME] = "";
        jitunwind_lookup((char *)pcs[i] - 1, NULL, name, sizeof name);
        printf("|%p %s", pcs[i], name);
    }
    printf("\n");
}

EXPORT void helper_print_stacks(void)
{
    void *pcs[DEEPEST];
    unw_context_t context;
    unw_cursor_t cursor;
    int depth = 0;
    print("jitunwind_backtrace", pcs, jitunwind_backtrace(NULL, pcs, DEEPEST));
    print("unw_backtrace", pcs, unw_backtrace(pcs, DEEPEST));
    unw_getcontext(&context);
    print("unw_backtrace2", pcs, unw_backtrace2(pcs, DEEPEST, &context, 0));
    unw_init_local(&cursor, &context);
    do
        unw_get_reg(&cursor, UNW_REG_IP, (unw_word_t *)&pcs[depth++]);
    while (depth < DEEPEST && unw_step(&cursor) > 0);
    print("unw_step", pcs, depth);
    (void)fflush(stdout);
}
