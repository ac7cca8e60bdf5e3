/* The native functions that the .NET workload in managed/ calls, apart from observer_run. They
 * record jitunwind's managed frames as text, which the workload compares with the runtime's own
 * stack trace. */
#include "machine.h"

#include <errno.h>
#include <jitunwind.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define EXPORT __attribute__((visibility("default")))
#define SUSPENSION_SIGNAL SIGRTMIN /* the runtime stops threads with this signal */

enum { LONGEST_NAME = 256, LONGEST_TRACE = 2048, MOST_TRACES = 20000, TICK_NANOSECONDS = 700000 };

EXPORT int call_back(int (*callback)(int), int value)
{
    return callback(value) + 1;
}

struct names {
    char *next;
    const char *end;
    bool was_repaired;
    int exact_frames;
};

static int add_name(void *argument, const struct jitunwind_frame *frame)
{
    struct names *names = argument;
    bool is_exact = frame->flags & JITUNWIND_FRAME_EXACT_PC;
    names->exact_frames += is_exact;
    names->was_repaired |= (frame->flags & JITUNWIND_FRAME_REPAIRED) != 0;
    if (names->end - names->next > LONGEST_NAME &&
        jitunwind_lookup((const char *)frame->pc - !is_exact, NULL, names->next, LONGEST_NAME) == 0)
        names->next = stpcpy(strchr(names->next, '\0'), "\n");
    return 0;
}

/* Writes the name of each registered frame on a line of its own, and then how the walk ended. */
static struct names write_trace(const void *context, char *text, int size)
{
    struct names names = {text, text + size, false, 0};
    const struct jitunwind_walk_options options = {.struct_size = sizeof options,
                                                   .ucontext = context,
                                                   .on_frame = add_name,
                                                   .argument = &names};
    const char *end = jitunwind_end_name((enum jitunwind_end)jitunwind_walk(&options));
    memcpy(names.next, end, strlen(end) + 1);
    return names;
}

EXPORT void managed_frames(char *text, int size)
{
    write_trace(NULL, text, size);
}

/* The traces of one watched thread, taken while the runtime is stopping it for a garbage collection
 * (HIJACKED) and while it is stopped (SUSPENDED). */
enum kind { HIJACKED, SUSPENDED, KINDS };
static char traces[MOST_TRACES][LONGEST_TRACE];
static atomic_int trace_count;
static atomic_int kind_counts[KINDS];
static struct sigaction runtimes_action;
static atomic_long watched;
static int wanted; /* how many traces of each kind are needed */
static timer_t timer;

/* Every trace is kept for the workload to check. Only those that really caught a hijack or a
 * suspension are counted, and those counts tell the workload when to finish. */
static void keep_trace(enum kind kind, const void *context)
{
    int saved_errno = errno;
    int number = syscall(SYS_gettid) == watched ? trace_count++ : MOST_TRACES;
    if (number < MOST_TRACES) {
        struct names names = write_trace(context, traces[number], LONGEST_TRACE);
        kind_counts[kind] += kind == HIJACKED ? names.was_repaired : names.exact_frames > 1;
    }
    errno = saved_errno;
}

/* Wraps the runtime's handler, which either stops the thread inside the handler, or hijacks a
 * return address and lets the thread continue. */
static void on_suspension(int number, siginfo_t *info, void *context)
{
    runtimes_action.sa_sigaction(number, info, context);
    keep_trace(HIJACKED, context);
}

static void start_timer(void)
{
    timer_settime(timer, 0, &(struct itimerspec){.it_value.tv_nsec = TICK_NANOSECONDS}, NULL);
}

static void on_tick(int number, siginfo_t *info, void *context)
{
    (void)number;
    (void)info;
    keep_trace(SUSPENDED, context);
    if (watched && kind_counts[SUSPENDED] < wanted)
        start_timer();
}

EXPORT void watch_suspensions(int wanted_of_each_kind)
{
    wanted = wanted_of_each_kind;
    watched = syscall(SYS_gettid);
    sigaction(SUSPENSION_SIGNAL, NULL, &runtimes_action);
    struct sigaction action = runtimes_action;
    action.sa_sigaction = on_suspension;
    sigaction(SUSPENSION_SIGNAL, &action, NULL);
    action.sa_sigaction = on_tick;
    sigaction(SIGPROF, &action, NULL);
    struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SIGPROF};
    event.sigev_notify_thread_id = (pid_t)watched;
    timer_create(CLOCK_MONOTONIC, &event, &timer);
    start_timer();
}

EXPORT void stop_watching(void)
{
    watched = 0;
}

EXPORT int suspensions_seen(enum kind kind)
{
    return kind_counts[kind];
}

/* Returns NULL if there is no trace with that number. */
EXPORT const char *suspension_trace(int number)
{
    return number < trace_count && number < MOST_TRACES ? traces[number] : NULL;
}
