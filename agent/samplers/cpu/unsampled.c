#include "agent/samplers/cpu/unsampled.h"

#include "base/text.h"

#include <stdatomic.h>

struct entry {
    struct unsampled_thread thread;
    enum unsampled_cause cause;
    int64_t nanoseconds;
};

static struct text entries;
/* Relaxed: they are only sums. */
static _Atomic int64_t without_thread[UNSAMPLED_CAUSES];
static _Atomic int64_t total;

void unsampled_add(enum unsampled_cause cause, int64_t nanoseconds)
{
    if (nanoseconds <= 0)
        return;
    atomic_fetch_add_explicit(&without_thread[cause], nanoseconds, memory_order_relaxed);
    atomic_fetch_add_explicit(&total, nanoseconds, memory_order_relaxed);
}

void unsampled_add_to_thread(const struct unsampled_thread *thread, enum unsampled_cause cause,
                             int64_t nanoseconds)
{
    if (nanoseconds <= 0)
        return;
    text_add_bytes(&entries, &(struct entry){*thread, cause, nanoseconds}, sizeof(struct entry));
    if (entries.failed)
        unsampled_add(cause, nanoseconds);
    else
        atomic_fetch_add_explicit(&total, nanoseconds, memory_order_relaxed);
}

int64_t unsampled_total(void)
{
    return atomic_load_explicit(&total, memory_order_relaxed);
}

void unsampled_drain(unsampled_taker *take, void *argument)
{
    const struct entry *all = (const void *)entries.bytes;
    for (size_t i = 0; i < entries.length / sizeof *all; i++)
        take(argument, &all[i].thread, all[i].cause, all[i].nanoseconds);
    text_free(&entries);
    for (enum unsampled_cause cause = 0; cause < UNSAMPLED_CAUSES; cause++) {
        int64_t time = atomic_exchange_explicit(&without_thread[cause], 0, memory_order_relaxed);
        if (time > 0)
            take(argument, &(struct unsampled_thread){0}, cause, time);
    }
}
