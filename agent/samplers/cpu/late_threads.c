#include "agent/samplers/cpu/late_threads.h"

#include "base/clock.h"

#include <stdlib.h>

#define LONGEST_WAIT SECOND

struct latecomer {
    struct latecomer *next;
    struct unsampled_thread thread;
    int64_t nanoseconds;
    int64_t deadline;
};

static struct latecomer *waiting;
static int64_t total;

void latecomers_add(const struct unsampled_thread *thread, int64_t nanoseconds)
{
    struct latecomer *latecomer = nanoseconds > 0 ? malloc(sizeof *latecomer) : NULL;
    if (!latecomer)
        return;
    *latecomer =
        (struct latecomer){waiting, *thread, nanoseconds, now(CLOCK_MONOTONIC) + LONGEST_WAIT};
    waiting = latecomer;
    total += nanoseconds;
}

static int64_t take(struct latecomer **link)
{
    struct latecomer *latecomer = *link;
    int64_t nanoseconds = latecomer->nanoseconds;
    *link = latecomer->next;
    free(latecomer);
    return nanoseconds;
}

int64_t latecomers_take(pid_t thread)
{
    struct latecomer **link = &waiting;
    while (*link && (*link)->thread.id != thread)
        link = &(*link)->next;
    return *link ? take(link) : 0;
}

void latecomers_give_up(bool on_all)
{
    for (struct latecomer **link = &waiting; *link;) {
        if (on_all || (*link)->deadline <= now(CLOCK_MONOTONIC)) {
            unsampled_add_to_thread(&(*link)->thread, UNSAMPLED_SHORT_THREAD, (*link)->nanoseconds);
            total -= take(link);
        } else {
            link = &(*link)->next;
        }
    }
}

int64_t latecomers_total(void)
{
    return total;
}
