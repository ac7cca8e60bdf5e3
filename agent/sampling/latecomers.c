#include "sampling/latecomers.h"

#include "util/clock.h"

#include <stdlib.h>

#define LONGEST_WAIT SECOND

struct latecomer {
    struct latecomer *next;
    pid_t thread;
    double periods;
    int64_t deadline;
};

static struct latecomer *waiting;

void latecomers_add(pid_t thread, double periods)
{
    struct latecomer *latecomer = periods > 0 ? malloc(sizeof *latecomer) : NULL;
    if (!latecomer)
        return;
    *latecomer = (struct latecomer){waiting, thread, periods, now(CLOCK_MONOTONIC) + LONGEST_WAIT};
    waiting = latecomer;
}

static double take(struct latecomer **link)
{
    struct latecomer *latecomer = *link;
    double periods = latecomer->periods;
    *link = latecomer->next;
    free(latecomer);
    return periods;
}

double latecomers_take(pid_t thread)
{
    struct latecomer **link = &waiting;
    while (*link && (*link)->thread != thread)
        link = &(*link)->next;
    return *link ? take(link) : 0;
}

double latecomers_take_unsampled(bool takes_all)
{
    double periods = 0;
    for (struct latecomer **link = &waiting; *link;) {
        if (takes_all || (*link)->deadline <= now(CLOCK_MONOTONIC))
            periods += take(link);
        else
            link = &(*link)->next;
    }
    return periods;
}
