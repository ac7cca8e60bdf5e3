/* To end the process, the runtime's handler restores the default action and sends the signal again.
 * A namespace's first process ignores that, except on kernels such as 6.1 if its first thread
 * blocks the signal, as it does if the handler is running there. The kernel prefers that thread,
 * but passes it over while a walk has its signals blocked. So in such a process the signal is aimed
 * at it. */
#include "sampling/termination.h"

#include "sampling/threads.h"
#include "util/clock.h"
#include "util/kernel_timer.h"

#include <dlfcn.h>
#include <errno.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum {
    DEADLINE_SECONDS = 2,
    FIRST_PROCESS = 1,
    MOST_LOOKS = 500,
    LONGEST_STATUS = 8192,
    HEXADECIMAL = 16
};

struct watched {
    int number;
    struct sigaction previous;
    int deadline; /* sends the signal again, if the worker is stuck */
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
        kernel_timer_set(signal->deadline, &once, NULL);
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
    wake_worker = wake;
    owner = getpid();
    is_stopped = false;
    for (struct watched *signal = watched; signal < watched + WATCHED_COUNT; signal++) {
        const struct kernel_event event = {.signal_number = signal->number,
                                           .notify = owner == FIRST_PROCESS ? SIGEV_THREAD_ID
                                                                            : SIGEV_SIGNAL,
                                           .thread = owner};
        struct sigaction theirs;
        signal->is_watched = sigaction(signal->number, NULL, &theirs) == 0 &&
                             is_unclaimed(&theirs, runtime) &&
                             kernel_timer_create(CLOCK_MONOTONIC, &event, &signal->deadline);
        if (signal->is_watched) {
            /* Go adds SA_ONSTACK to the runtime's handlers, since a goroutine has no room. */
            int stack = theirs.sa_handler == SIG_DFL ? SA_ONSTACK : theirs.sa_flags & SA_ONSTACK;
            const struct sigaction ours = {.sa_handler = hold_back, .sa_flags = SA_RESTART | stack};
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
        kernel_timer_delete(signal->deadline);
    }
}

bool termination_is_pending(void)
{
    return atomic_load(&watched[0].is_pending) || atomic_load(&watched[1].is_pending);
}

/* It may have ended, or block the signal for longer than any walk does. */
static bool first_thread_refuses(int number)
{
    static const char field[] = "\nSigBlk:";
    const struct timespec pause = timespec_of(MILLISECOND);
    char status[LONGEST_STATUS];
    for (int look = 0; look < MOST_LOOKS; look++) {
        threads_read(owner, "status", status, sizeof status);
        const char *mask = strstr(status, field);
        if (strstr(status, "\nState:\tZ"))
            return true;
        if (!mask || !(strtoull(mask + strlen(field), NULL, HEXADECIMAL) >> (number - 1) & 1))
            return false;
        nanosleep(&pause, NULL);
    }
    return true;
}

static void send_again(const struct watched *signal)
{
    const struct itimerspec never = {0};
    struct itimerspec left = {0};
    kernel_timer_set(signal->deadline, &never, &left);
    bool was_sent = left.it_value.tv_sec == 0 && left.it_value.tv_nsec == 0;
    if (owner == FIRST_PROCESS ? first_thread_refuses(signal->number) : !was_sent)
        kill(owner, signal->number);
    else if (!was_sent)
        syscall(SYS_tgkill, owner, owner, signal->number);
}

void termination_proceed(void)
{
    for (struct watched *signal = watched; signal < watched + WATCHED_COUNT; signal++) {
        if (atomic_exchange(&signal->is_pending, false))
            send_again(signal);
    }
}
