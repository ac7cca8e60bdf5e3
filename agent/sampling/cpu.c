#include "sampling/cpu.h"

#include "sampling/fault_mask.h"
#include "sampling/samples.h"
#include "sampling/signals.h"
#include "sampling/timers.h"
#include "util/clock.h"
#include "util/log.h"
#include "util/thread.h"

#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#define CPU_BETWEEN_SCANS (5 * MILLISECOND)
/* Between scans. Waking the worker costs more than the scan, or the samples that it then names. */
#define WHILE_THREADS_CHANGE (50 * MILLISECOND)
#define WHILE_STEADY (250 * MILLISECOND)
#define WHILE_IDLE (500 * MILLISECOND)
#define SHORTEST_SILENCE (200 * MILLISECOND)

enum { SILENT_PERIODS = 20 };

static int signal_number;
static int64_t period;
static bool masks_faults;
static atomic_bool was_signalled;       /* relaxed: only a sign of life */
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

static void take_sample(int number, siginfo_t *info, void *context)
{
    if (!signals_is_from_timer(info)) {
        signals_pass_on(number);
        return;
    }
    atomic_store_explicit(&was_signalled, true, memory_order_relaxed);
    int64_t start = now(CLOCK_MONOTONIC);
    double periods = 1.0 + info->si_overrun;
    struct sample *sample = samples_wanted() & (KIND_BIT(PROFILE_CPU) | KIND_BIT(PROFILE_WALL))
                                ? samples_claim(PROFILE_CPU, periods, periods * (double)period)
                                : NULL;
    if (!sample)
        return;
    int saved_errno = errno;
    sample_walk(sample, &(struct jitunwind_walk_options){.ucontext = context});
    sample->thread = current_thread_id();
    if (sample_first_managed(sample) == sample->depth)
        prctl(PR_GET_NAME, sample->thread_name);
    sample->values[0] += take_waiting_periods(number);
    sample->values[1] = sample->values[0] * (double)period;
    samples_submit(sample);
    atomic_fetch_add_explicit(&time_in_handler, now(CLOCK_MONOTONIC) - start, memory_order_relaxed);
    errno = saved_errno;
}

bool cpu_start(int64_t period_nanoseconds, bool is_late)
{
    masks_faults = is_late;
    period = period_nanoseconds;
    if (!signal_number || !signals_is_ours(signal_number))
        signal_number = signals_claim(take_sample);
    if (masks_faults)
        fault_mask_add(signal_number);
    timers_start(signal_number, period);
    return signal_number != 0;
}

/* A new owner of our signal may pass ours on to us. If it does not, the timers move to another. */
static void keep_signal(int64_t cpu)
{
    static int64_t cpu_at_sample;
    if (atomic_exchange_explicit(&was_signalled, false, memory_order_relaxed))
        cpu_at_sample = cpu;
    if (!signal_number || cpu - cpu_at_sample < SHORTEST_SILENCE ||
        cpu - cpu_at_sample < SILENT_PERIODS * period || signals_is_ours(signal_number))
        return;
    int taken = signal_number;
    timers_stop();
    bool has_another = cpu_start(period, masks_faults);
    cpu_at_sample = cpu;
    LOG_ONCE(LOG_WARN, "another library took signal %d; %s", taken,
             has_another ? "sampling goes on with another" : "sampling has stopped");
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
    int64_t time = now(CLOCK_MONOTONIC);
    if (timers_scan())
        steady_from = time + SECOND;
    return time < steady_from ? WHILE_THREADS_CHANGE : WHILE_STEADY;
}

void cpu_stop(void)
{
    timers_stop();
    fault_mask_remove();
}

int64_t cpu_time_in_handler(void)
{
    return atomic_load_explicit(&time_in_handler, memory_order_relaxed);
}
