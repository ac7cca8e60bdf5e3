#include "agent/samplers/cpu/ledger.h"

#include "agent/samplers/cpu/kernel.h"
#include "agent/session/thread_list.h"
#include "base/clock.h"

#include <sys/resource.h>

static int64_t kernel_time_of(int who)
{
    struct rusage usage = {0};
    getrusage(who, &usage);
    return nanoseconds_of_timeval(usage.ru_stime);
}

void ledger_open(struct ledger *ledger, struct cpu_signal *signal,
                 const struct own_threads *own_threads, bool is_whole_life)
{
    int64_t used = now(CLOCK_PROCESS_CPUTIME_ID);
    struct thread_identity first = {.id = getpid()};
    *ledger = (struct ledger){
        .signal = signal,
        .own_threads = own_threads,
        .used_counted = is_whole_life ? 0 : used,
        .own_counted = own_threads_cpu_time(own_threads),
        .kernel_counted = kernel_timers_interrupt_calls() ? kernel_time_of(RUSAGE_SELF) : -1};
    thread_read_name(first.id, first.name);
    if (is_whole_life)
        ledger_add(ledger, &first, UNSAMPLED_START_UP, used);
    signal->without_room = 0;
    ledger->explained += ledger_missing(ledger); /* nothing is missing at the start */
}

void ledger_add(struct ledger *ledger, const struct thread_identity *thread,
                enum unsampled_cause cause, int64_t nanoseconds)
{
    if (nanoseconds <= 0)
        return;
    ledger->explained += nanoseconds;
    if (!thread ||
        !vector_add(&ledger->unsampled, (struct unsampled_time){*thread, cause, nanoseconds}))
        ledger->without_thread[cause] += nanoseconds;
}

/* Returns how far a reading is past what has been counted, and counts that. */
static int64_t advance(int64_t *counted, int64_t reading)
{
    int64_t added = reading > *counted ? reading - *counted : 0;
    *counted += added;
    return added;
}

void ledger_count_known_causes(struct ledger *ledger)
{
    const struct thread_identity worker = {current_thread_id(), "jitunwind"};
    ledger_add(ledger, &worker, UNSAMPLED_PROFILER,
               advance(&ledger->own_counted, own_threads_cpu_time(ledger->own_threads)));
    ledger_add(ledger, NULL, UNSAMPLED_SMALL_STACK,
               atomic_exchange(&ledger->signal->without_room, 0));
    if (ledger->kernel_counted >= 0)
        ledger_add(ledger, NULL, UNSAMPLED_KERNEL,
                   advance(&ledger->kernel_counted,
                           kernel_time_of(RUSAGE_SELF) - kernel_time_of(RUSAGE_THREAD)));
}

int64_t ledger_missing(const struct ledger *ledger)
{
    return now(CLOCK_PROCESS_CPUTIME_ID) - ledger->signal->signalled -
           ledger->signal->without_room - ledger->explained;
}

void ledger_explain_rest(struct ledger *ledger, enum unsampled_cause cause)
{
    ledger_add(ledger, NULL, cause, ledger_missing(ledger));
}

int64_t ledger_take_used(struct ledger *ledger)
{
    return advance(&ledger->used_counted, now(CLOCK_PROCESS_CPUTIME_ID));
}

bool ledger_take_unsampled(struct ledger *ledger, struct unsampled_time *time)
{
    if (ledger->unsampled.count > 0) {
        *time = ledger->unsampled.items[--ledger->unsampled.count];
        return true;
    }
    vector_free(&ledger->unsampled);
    for (enum unsampled_cause cause = 0; cause < UNSAMPLED_CAUSES; cause++) {
        *time = (struct unsampled_time){{0}, cause, ledger->without_thread[cause]};
        ledger->without_thread[cause] = 0;
        if (time->nanoseconds > 0)
            return true;
    }
    return false;
}
