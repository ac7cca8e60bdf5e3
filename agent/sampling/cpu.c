#include "sampling/cpu.h"

#include "sampling/alternate_stack.h"
#include "sampling/fault_mask.h"
#include "sampling/kernel.h"
#include "sampling/samples.h"
#include "sampling/signals.h"
#include "sampling/timers.h"
#include "sampling/unsampled.h"
#include "util/clock.h"
#include "util/log.h"
#include "util/thread.h"

#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#define CPU_BETWEEN_SCANS (5 * MILLISECOND)
/* Between scans. Waking the worker costs more than the scan, or the samples that it then names. */
#define WHILE_THREADS_CHANGE (50 * MILLISECOND)
#define WHILE_STEADY (250 * MILLISECOND)
#define WHILE_IDLE (500 * MILLISECOND)

static int signal_number;
static int64_t period;
static _Atomic int64_t periods_signalled; /* relaxed: only a sum */
static int64_t cpu_at_check;              /* the CPU time when keep_signal last ran */
static int64_t kernel_time_counted;       /* -1 if the timers count that too */
static _Atomic int64_t time_in_handler;   /* relaxed: only a sum */

/* If a walk outlasts the period, the next signal is already waiting and the thread would never run
 * again. Taking it here adds its periods to this sample instead. */
static int take_waiting_periods(int number)
{
    const uint64_t mask = UINT64_C(1) << (number - 1);
    const struct timespec at_once = {0};
    siginfo_t info;
    if (syscall(SYS_rt_sigtimedwait, &mask, &info, &at_once, sizeof mask) != number)
        return 0;
    if (signals_is_from_timer(&info))
        return 1 + info.si_overrun;
    syscall(SYS_rt_tgsigqueueinfo, getpid(), current_thread_id(), number, &info);
    return 0;
}

/* Not inlined, so that the handler needs little stack until it knows that there is room. */
__attribute__((noinline)) static void take_sample(int number, double periods, void *context)
{
    int64_t start = now(CLOCK_MONOTONIC);
    struct sample *sample = samples_claim(PROFILE_CPU, periods, periods * (double)period);
    if (!sample)
        return;
    sample_walk(sample, &(struct jitunwind_walk_options){.ucontext = context});
    sample->thread = current_thread_id();
    if (sample_first_managed(sample) == sample->depth)
        prctl(PR_GET_NAME, sample->thread_name);
    sample->values[0] += take_waiting_periods(number);
    sample->values[1] = sample->values[0] * (double)period;
    samples_submit(sample);
    atomic_fetch_add_explicit(&time_in_handler, now(CLOCK_MONOTONIC) - start, memory_order_relaxed);
}

static void on_signal(int number, siginfo_t *info, void *context)
{
    if (!signals_is_from_timer(info)) {
        signals_pass_on(number);
        return;
    }
    int saved_errno = errno;
    int64_t periods = 1 + (int64_t)info->si_overrun;
    atomic_fetch_add_explicit(&periods_signalled, periods, memory_order_relaxed);
    if (!alternate_stack_has_room(context))
        unsampled_add(UNSAMPLED_SMALL_STACK, periods * period);
    else if (samples_wanted() & (KIND_BIT(PROFILE_CPU) | KIND_BIT(PROFILE_WALL)))
        take_sample(number, (double)periods, context);
    alternate_stack_provide(context);
    errno = saved_errno;
}

static int64_t kernel_time_of(int who)
{
    struct rusage usage = {0};
    getrusage(who, &usage);
    return usage.ru_stime.tv_sec * SECOND + usage.ru_stime.tv_usec * (MILLISECOND / 1000);
}

/* For the worker, which leaves its own time out. */
static void count_kernel_time(void)
{
    if (kernel_time_counted < 0)
        return;
    int64_t time = kernel_time_of(RUSAGE_SELF) - kernel_time_of(RUSAGE_THREAD);
    unsampled_add(UNSAMPLED_KERNEL, time - kernel_time_counted);
    kernel_time_counted = time > kernel_time_counted ? time : kernel_time_counted;
}

static bool claim_signal(void)
{
    if (!signal_number || !signals_is_ours(signal_number))
        signal_number = signals_claim(on_signal);
    fault_mask_add(signal_number);
    timers_start(signal_number, period);
    return signal_number != 0;
}

bool cpu_start(int64_t period_nanoseconds)
{
    period = period_nanoseconds;
    cpu_at_check = now(CLOCK_PROCESS_CPUTIME_ID);
    kernel_time_counted = kernel_timers_interrupt_calls() ? kernel_time_of(RUSAGE_SELF) : -1;
    return claim_signal();
}

/* The timers leave a signal that has a new owner at once, even one that passes ours on: its handler
 * may not use the alternate stack. */
static void keep_signal(int64_t cpu)
{
    int64_t signalled = atomic_exchange_explicit(&periods_signalled, 0, memory_order_relaxed);
    int64_t missed = cpu - cpu_at_check - signalled * period;
    int taken = signal_number;
    cpu_at_check = cpu;
    if (taken && signals_is_ours(taken)) {
        fault_mask_add(taken);
        return;
    }
    unsampled_add(UNSAMPLED_SIGNAL_TAKEN, missed);
    timers_stop();
    if (claim_signal())
        log_line(LOG_INFO, "the application changed the action of signal %d; sampling uses %d now",
                 taken, signal_number);
    else
        LOG_ONCE(LOG_WARN, "sampling has stopped: every signal that it could use has an owner");
}

int64_t cpu_tend(void)
{
    static int64_t steady_from;
    static int64_t cpu_at_scan;
    static pid_t scanner;
    int64_t cpu = now(CLOCK_PROCESS_CPUTIME_ID) - now(CLOCK_THREAD_CPUTIME_ID);
    pid_t self = thread_id_of(THREAD_WORKER);
    if (self == scanner && cpu - cpu_at_scan < CPU_BETWEEN_SCANS)
        return WHILE_IDLE;
    scanner = self;
    cpu_at_scan = cpu;
    keep_signal(cpu);
    count_kernel_time();
    alternate_stack_sweep();
    int64_t time = now(CLOCK_MONOTONIC);
    if (timers_scan())
        steady_from = time + SECOND;
    return time < steady_from ? WHILE_THREADS_CHANGE : WHILE_STEADY;
}

void cpu_stop(void)
{
    /* It is also called when no timer was started, and when the worker could not start. */
    if (period && thread_id_of(THREAD_WORKER) == current_thread_id())
        count_kernel_time();
    timers_stop();
    fault_mask_remove();
    alternate_stack_sweep();
}

int64_t cpu_time_in_handler(void)
{
    return atomic_load_explicit(&time_in_handler, memory_order_relaxed);
}
