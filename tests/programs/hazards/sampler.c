/* The sampler that the hazards share. It interrupts their threads with signals, and checks that
 * every kind of walk is complete. See hazards.h. */
#define UNW_LOCAL_ONLY
#include "hazards.h"
#include "machine.h"

#include <errno.h>
#include <libunwind.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/time.h>
#include <time.h>

enum { SAMPLES = 1500, MOST_THREADS = 8, PAUSE_NANOSECONDS = 200000 };

static atomic_int samples;
static atomic_int incomplete;
static atomic_int turns; /* how many times the bodies have run, in total */
static atomic_uintptr_t culprit;
static atomic_bool should_stop;

static int count_frame(void *depth, const struct jitunwind_frame *frame)
{
    (void)frame;
    ++*(int *)depth;
    return 0;
}

NOINLINE bool walks_are_complete(void *context)
{
    void *pcs[DEEPEST];
    unw_context_t here;
    unw_cursor_t cursor;
    unw_proc_info_t procedure;
    int depth = 0;
    int steps = 1;
    const struct jitunwind_walk_options options = {.struct_size = sizeof options,
                                                   .ucontext = context,
                                                   .on_frame = count_frame,
                                                   .argument = &depth};
    int end = jitunwind_walk(&options);
    struct jitunwind_stack stack = {sizeof stack, (uint64_t *)pcs, NULL, DEEPEST, 0};
    bool is_same = jitunwind_capture(&(struct jitunwind_walk_options){.struct_size = sizeof options,
                                                                      .ucontext = context},
                                     &stack) == end &&
                   (int)stack.depth == depth;
    unw_getcontext(&here);
    unw_init_local2(&cursor, context ? context : &here, context ? UNW_INIT_SIGNAL_FRAME : 0);
    for (; unw_step(&cursor) > 0; steps++)
        unw_get_proc_info(&cursor, &procedure);
    return end == JITUNWIND_END_COMPLETE && is_same && steps == depth &&
           unw_backtrace2(pcs, DEEPEST, context, UNW_INIT_SIGNAL_FRAME) == depth;
}

static void on_sample(int number, siginfo_t *info, void *context)
{
    int saved_errno = errno;
    (void)number;
    (void)info;
    if (!walks_are_complete(context)) {
        incomplete++;
        culprit = (uintptr_t)CONTEXT_PC((ucontext_t *)context);
    }
    errno = saved_errno;
    samples++;
}

static void *repeat(void *body)
{
    for (int turn = 1; !should_stop || turn <= 3; turn++) {
        ((void (*)(void))body)();
        turns++;
    }
    return NULL;
}

/* Signals come from two sources. The CPU timer also reaches threads that are starting or ending.
 * The signals from this thread come much faster, but each is sent only when the last has been
 * handled, so that a slow emulator still makes progress. */
void run_sampled(void (*const *bodies)(void))
{
    const struct sigaction action = {.sa_sigaction = on_sample,
                                     .sa_flags = SA_SIGINFO | SA_RESTART};
    pthread_t threads[MOST_THREADS];
    int count = 0;
    sigaction(SIGPROF, &action, NULL);
    setitimer(ITIMER_PROF, &(struct itimerval){{0, 10000}, {0, 10000}}, NULL);
    for (; bodies[count]; count++)
        REQUIRE(pthread_create(&threads[count], NULL, repeat, (void *)bodies[count]) == 0);
    for (int sent = 0; count > 0 && (sent < SAMPLES || turns < SAMPLES / 10); sent++) {
        int before = samples;
        pthread_kill(threads[sent % count], SIGPROF);
        for (int pauses = 0; pauses == 0 || samples == before; pauses++)
            nanosleep(&(struct timespec){.tv_nsec = PAUSE_NANOSECONDS}, NULL);
    }
    should_stop = true;
    while (count > 0)
        pthread_join(threads[--count], NULL);
    setitimer(ITIMER_PROF, &(struct itimerval){0}, NULL);
    printf("%d samples, %d incomplete, last at %p\n", samples, incomplete, (void *)culprit);
}
