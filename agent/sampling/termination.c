#include "sampling/termination.h"

#include <dlfcn.h>
#include <errno.h>
#include <signal.h>
#include <stdatomic.h>
#include <time.h>
#include <unistd.h>

enum { DEADLINE_SECONDS = 2 };

struct watched {
    int number;
    struct sigaction previous;
    timer_t deadline; /* sends the signal again, if the worker is stuck */
    bool is_watched;
    atomic_bool is_pending;
};

static struct watched watched[] = {{.number = SIGTERM}, {.number = SIGINT}};
enum { WATCHED_COUNT = sizeof watched / sizeof *watched };

static sem_t *wake_worker;
static pid_t owner;
static atomic_bool is_stopped;

/* It never waits: this thread may hold a lock that the worker needs. */
static void hold_back(int number)
{
    int saved_errno = errno;
    struct watched *signal = &watched[number == watched[0].number ? 0 : 1];
    const struct itimerspec once = {.it_value.tv_sec = DEADLINE_SECONDS};
    sigaction(number, &signal->previous, NULL);
    if (getpid() == owner && !is_stopped) {
        timer_settime(signal->deadline, 0, &once, NULL);
        atomic_store(&signal->is_pending, true);
        sem_post(wake_worker);
    } else { /* a forked child, or a process whose worker has finished */
        kill(getpid(), number);
    }
    errno = saved_errno;
}

static bool is_unclaimed(const struct sigaction *action, const void *runtime)
{
    Dl_info handler_object;
    Dl_info runtime_object;
    return action->sa_handler == SIG_DFL ||
           (dladdr((const void *)action->sa_handler, &handler_object) &&
            dladdr(runtime, &runtime_object) &&
            handler_object.dli_fbase == runtime_object.dli_fbase);
}

void termination_start(sem_t *wake, const void *runtime)
{
    const struct sigaction ours = {.sa_handler = hold_back, .sa_flags = SA_RESTART};
    wake_worker = wake;
    owner = getpid();
    is_stopped = false;
    for (struct watched *signal = watched; signal < watched + WATCHED_COUNT; signal++) {
        struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = signal->number};
        struct sigaction theirs;
        signal->is_watched = sigaction(signal->number, NULL, &theirs) == 0 &&
                             is_unclaimed(&theirs, runtime) &&
                             timer_create(CLOCK_MONOTONIC, &event, &signal->deadline) == 0;
        if (signal->is_watched) {
            signal->previous = theirs;
            sigaction(signal->number, &ours, NULL);
        }
    }
}

void termination_stop(void)
{
    is_stopped = true;
    termination_proceed();
    for (struct watched *signal = watched; signal < watched + WATCHED_COUNT; signal++) {
        struct sigaction current;
        if (!signal->is_watched)
            continue;
        signal->is_watched = false;
        if (sigaction(signal->number, NULL, &current) == 0 && current.sa_handler == hold_back)
            sigaction(signal->number, &signal->previous, NULL);
        timer_delete(signal->deadline);
    }
}

bool termination_is_pending(void)
{
    return atomic_load(&watched[0].is_pending) || atomic_load(&watched[1].is_pending);
}

void termination_proceed(void)
{
    for (struct watched *signal = watched; signal < watched + WATCHED_COUNT; signal++) {
        const struct itimerspec never = {0};
        struct itimerspec left = {0};
        if (atomic_exchange(&signal->is_pending, false))
            timer_settime(signal->deadline, 0, &never, &left);
        if (left.it_value.tv_sec != 0 || left.it_value.tv_nsec != 0)
            kill(owner, signal->number);
    }
}
