/* The part of the ledger that keeps time for threads whose first sample is still to come. */
#include "agent/samplers/cpu/ledger.h"

#include "base/clock.h"

#include <stdlib.h>

#define LONGEST_WAIT SECOND

struct late_thread {
    struct late_thread *next;
    struct thread_identity thread;
    int64_t nanoseconds;
    int64_t deadline;
};

void late_threads_add(struct ledger *ledger, const struct thread_identity *thread,
                      int64_t nanoseconds)
{
    struct late_thread *late = nanoseconds > 0 ? malloc(sizeof *late) : NULL;
    if (!late)
        return;
    *late = (struct late_thread){ledger->late_threads, *thread, nanoseconds,
                                 now(CLOCK_MONOTONIC) + LONGEST_WAIT};
    ledger->late_threads = late;
    ledger->explained += nanoseconds;
}

static int64_t take(struct late_thread **link)
{
    struct late_thread *late = *link;
    int64_t nanoseconds = late->nanoseconds;
    *link = late->next;
    free(late);
    return nanoseconds;
}

int64_t late_threads_take(struct ledger *ledger, pid_t thread)
{
    struct late_thread **link = &ledger->late_threads;
    while (*link && (*link)->thread.id != thread)
        link = &(*link)->next;
    return *link ? take(link) : 0;
}

void late_threads_give_up(struct ledger *ledger, bool on_all)
{
    for (struct late_thread **link = &ledger->late_threads; *link;) {
        if (on_all || (*link)->deadline <= now(CLOCK_MONOTONIC)) {
            ledger_add(ledger, &(*link)->thread, UNSAMPLED_SHORT_THREAD, (*link)->nanoseconds);
            ledger->explained -= take(link);
        } else {
            link = &(*link)->next;
        }
    }
}
