#include "agent/samplers/cpu/cpu.h"

#include "agent/samplers/cpu/alternate_stack.h"
#include "agent/samplers/cpu/fault_mask.h"
#include "agent/samplers/cpu/kernel.h"
#include "agent/samplers/cpu/ledger.h"
#include "agent/samplers/cpu/signals.h"
#include "agent/samplers/cpu/timers.h"
#include "agent/samplers/cpu/unsampled.h"
#include "agent/samplers/stacks/landmarks.h"
#include "agent/session/own_threads.h"
#include "agent/session/queue.h"
#include "base/clock.h"
#include "base/log.h"

#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#define CPU_BETWEEN_SCANS (5 * MILLISECOND)
/* Between scans. Waking the worker costs more than the scan, or the samples that it then names. */
#define WHILE_THREADS_CHANGE (50 * MILLISECOND)
#define WHILE_STEADY (250 * MILLISECOND)
#define WHILE_IDLE (500 * MILLISECOND)

/* Less than this may only be waiting for its threads' next samples. */
enum { MISSING_PERIODS_TOLERATED = 4 };

static int signal_number;
static int64_t period;
static pid_t first_thread;
static uint64_t top_of_first_thread;
static _Atomic int64_t time_in_handler; /* relaxed: only a sum */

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

static void find_landmarks(struct sample *sample, const ucontext_t *context)
{
#ifdef __aarch64__
    uint64_t sp = context->uc_mcontext.sp;
#else
    uint64_t sp = (uint64_t)context->uc_mcontext.gregs[REG_RSP];
#endif
    landmarks_find(sample,
                   sample->thread == first_thread ? top_of_first_thread : (uintptr_t)pthread_self(),
                   sp);
}

/* Not inlined, so that the handler needs little stack until it knows that there is room. */
__attribute__((noinline)) static void take_sample(int number, double periods, void *context)
{
    int64_t start = now(CLOCK_MONOTONIC);
    struct sample *sample = samples_claim(PROFILE_CPU, periods, periods * (double)period);
    if (!sample)
        return;
    sample_walk(sample, &(struct jitunwind_walk_options){.ucontext = context});
    sample_note_thread(sample);
    if (samples_wanted() & KIND_BIT(PROFILE_WALL))
        find_landmarks(sample, context);
    int waiting = take_waiting_periods(number);
    ledger_note_signal(waiting * period);
    sample->values[0] += waiting;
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
    if (alternate_stack_has_room(context)) {
        ledger_note_signal(periods * period);
        if (samples_wanted() & TIMED_KINDS)
            take_sample(number, (double)periods, context);
    } else {
        unsampled_add(UNSAMPLED_SMALL_STACK, periods * period);
    }
    alternate_stack_provide(context);
    errno = saved_errno;
}

static bool claim_signal(void)
{
    if (!signal_number || !signals_is_ours(signal_number))
        signal_number = signals_claim(on_signal);
    fault_mask_add(signal_number);
    timers_start(signal_number, period);
    return signal_number != 0;
}

bool cpu_start(int64_t period_nanoseconds, bool is_whole_life)
{
    period = period_nanoseconds;
    first_thread = getpid();
    top_of_first_thread = landmarks_top_of_first_thread();
    ledger_open(is_whole_life);
    return claim_signal();
}

/* The timers leave a signal that has a new owner at once, even one that passes ours on: its handler
 * may not use the alternate stack. */
static void keep_signal(void)
{
    int taken = signal_number;
    if (taken && signals_is_ours(taken)) {
        fault_mask_add(taken);
        return;
    }
    timers_stop();
    ledger_count_known_causes();
    unsampled_add(UNSAMPLED_SIGNAL_TAKEN, ledger_missing());
    if (claim_signal())
        log_line(LOG_INFO, "the application changed the action of signal %d; sampling uses %d now",
                 taken, signal_number);
    else
        LOG_ONCE(LOG_WARN, "sampling has stopped: every signal that it could use has an owner");
}

/* Time goes missing in threads that have not been found yet, in those that block the signal, and in
 * those that have ended. Only the first two kinds can still be examined. */
static void explain_missing_time(bool is_last)
{
    int64_t tick = kernel_tick_length();
    int64_t tolerated = MISSING_PERIODS_TOLERATED * (period > tick ? period : tick);
    ledger_count_known_causes();
    if (ledger_missing() < (is_last ? period : tolerated))
        return;
    threads_doubt();
    timers_scan();
    timers_find_blockers(ledger_missing());
    ledger_count_known_causes();
    if (ledger_missing() >= tolerated)
        unsampled_add(UNSAMPLED_SHORT_THREAD, ledger_missing());
}

void cpu_settle(bool is_last)
{
    explain_missing_time(is_last);
    if (is_last)
        unsampled_add(UNSAMPLED_END, ledger_missing());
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
    keep_signal();
    alternate_stack_sweep();
    int64_t time = now(CLOCK_MONOTONIC);
    if (timers_scan())
        steady_from = time + SECOND;
    explain_missing_time(false);
    return time < steady_from ? WHILE_THREADS_CHANGE : WHILE_STEADY;
}

void cpu_stop(void)
{
    timers_stop();
    fault_mask_remove();
    alternate_stack_sweep();
}

int64_t cpu_time_in_handler(void)
{
    return atomic_load_explicit(&time_in_handler, memory_order_relaxed);
}
