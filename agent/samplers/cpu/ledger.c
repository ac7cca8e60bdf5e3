#include "agent/samplers/cpu/ledger.h"

#include "agent/samplers/cpu/kernel.h"
#include "agent/samplers/cpu/late_threads.h"
#include "agent/session/own_threads.h"
#include "base/clock.h"

#include <stdatomic.h>
#include <sys/resource.h>
#include <unistd.h>

static _Atomic int64_t signalled; /* relaxed: only a sum */
static int64_t missing_at_start;
/* The readings up to which each kind of time has been counted. */
static int64_t used_counted;
static int64_t own_counted;
static int64_t kernel_counted; /* -1 if the timers count that too */

static int64_t kernel_time_of(int who)
{
    struct rusage usage = {0};
    getrusage(who, &usage);
    return nanoseconds_of_timeval(usage.ru_stime);
}

void ledger_open(bool is_whole_life)
{
    int64_t used = now(CLOCK_PROCESS_CPUTIME_ID);
    struct unsampled_thread first = {.id = getpid()};
    threads_read_name(first.id, first.name);
    if (is_whole_life)
        unsampled_add_to_thread(&first, UNSAMPLED_START_UP, used);
    used_counted = is_whole_life ? 0 : used;
    own_counted = thread_own_cpu_time();
    kernel_counted = kernel_timers_interrupt_calls() ? kernel_time_of(RUSAGE_SELF) : -1;
    missing_at_start += ledger_missing();
}

void ledger_note_signal(int64_t nanoseconds)
{
    atomic_fetch_add_explicit(&signalled, nanoseconds, memory_order_relaxed);
}

static int64_t advance(int64_t *counted, int64_t reading)
{
    int64_t added = reading > *counted ? reading - *counted : 0;
    *counted += added;
    return added;
}

void ledger_count_known_causes(void)
{
    const struct unsampled_thread worker = {current_thread_id(), "jitunwind"};
    unsampled_add_to_thread(&worker, UNSAMPLED_PROFILER,
                            advance(&own_counted, thread_own_cpu_time()));
    if (kernel_counted >= 0)
        unsampled_add(
            UNSAMPLED_KERNEL,
            advance(&kernel_counted, kernel_time_of(RUSAGE_SELF) - kernel_time_of(RUSAGE_THREAD)));
}

int64_t ledger_missing(void)
{
    return now(CLOCK_PROCESS_CPUTIME_ID) - atomic_load_explicit(&signalled, memory_order_relaxed) -
           latecomers_total() - unsampled_total() - missing_at_start;
}

int64_t ledger_take_used(void)
{
    return advance(&used_counted, now(CLOCK_PROCESS_CPUTIME_ID));
}
