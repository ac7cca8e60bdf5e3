#include "sampling/termination.h"

#include <errno.h>
#include <signal.h>
#include <stdatomic.h>
#include <time.h>
#include <unistd.h>

enum { DEADLINE_SECONDS = 2 };

struct watched {
    int number;
    timer_t deadline; /* sends the signal again, if the worker is stuck */
    atomic_bool is_pending;
};

static struct watched watched[] = {{.number = SIGTERM}, {.number = SIGINT}};
enum { WATCHED_COUNT = sizeof watched / sizeof *watched };

static sem_t *wake_worker;
static pid_t owner;

/* The default action is back by now. It never waits: this thread may hold a lock that the worker
 * needs. */
static void hold_back(int number)
{
    int saved_errno = errno;
    struct watched *signal = &watched[number == watched[0].number ? 0 : 1];
    const struct itimerspec once = {.it_value.tv_sec = DEADLINE_SECONDS};
    if (getpid() == owner) {
        timer_settime(signal->deadline, 0, &once, NULL);
        atomic_store(&signal->is_pending, true);
        sem_post(wake_worker);
    } else { /* a forked child, which has no worker */
        kill(getpid(), number);
    }
    errno = saved_errno;
}

static bool is_default(int number)
{
    struct sigaction current;
    return sigaction(number, NULL, &current) == 0 && current.sa_handler == SIG_DFL;
}

static void install(int number)
{
    const struct sigaction ours = {.sa_handler = hold_back,
                                   .sa_flags = (int)(SA_RESETHAND | SA_RESTART)};
    sigaction(number, &ours, NULL);
}

void termination_start(sem_t *wake)
{
    wake_worker = wake;
    owner = getpid();
    for (size_t i = 0; i < WATCHED_COUNT; i++) {
        struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = watched[i].number};
        if (is_default(watched[i].number) &&
            timer_create(CLOCK_MONOTONIC, &event, &watched[i].deadline) == 0)
            install(watched[i].number);
    }
}

bool termination_is_pending(void)
{
    return atomic_load(&watched[0].is_pending) || atomic_load(&watched[1].is_pending);
}

void termination_proceed(void)
{
    for (size_t i = 0; i < WATCHED_COUNT; i++) {
        if (!atomic_exchange(&watched[i].is_pending, false))
            continue;
        kill(owner, watched[i].number);
        if (owner == 1 && is_default(watched[i].number)) {
            timer_settime(watched[i].deadline, 0, &(struct itimerspec){0}, NULL);
            install(watched[i].number);
        }
    }
}
