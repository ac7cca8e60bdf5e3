/* To end the process, the runtime's handler restores the default action and sends the signal again.
 * The first process of a PID namespace ignores such a signal. The exception is on kernels such as
 * 6.1, if the first thread blocks the signal, as it does while the handler runs there. The kernel
 * prefers that thread, but passes it over while a walk has its signals blocked. So in such a
 * process, the signal is sent to the first thread itself. */
#include "agent/session/termination.h"

#include "agent/session/agent.h"
#include "agent/session/imports.h"
#include "agent/session/thread_list.h"
#include "base/clock.h"
#include "base/kernel_timer.h"
#include "base/log.h"
#include "base/text.h"

#include <dlfcn.h>
#include <string.h>
#include <unistd.h>

enum { DEADLINE_SECONDS = 2, FIRST_PROCESS = 1, MOST_LOOKS = 500 };

static struct watched *find_watched(struct termination_watch *watch, int number)
{
    for (struct watched *signal = watch->watched; signal < watch->watched + WATCHED_COUNT;
         signal++) {
        if (signal->number == number)
            return signal;
    }
    return NULL;
}

static void hold_back(int number);

static bool is_still_ours(int number)
{
    struct sigaction current;
    return sigaction(number, NULL, &current) == 0 && current.sa_handler == hold_back;
}

/* It never waits: this thread may hold a lock that the worker needs. */
static void hold_back(int number)
{
    int saved_errno = errno;
    struct termination_watch *watch = &the_agent.termination;
    struct watched *signal = find_watched(watch, number);
    const struct itimerspec once = {.it_value.tv_sec = DEADLINE_SECONDS};
    /* A later owner may call the handler that it replaced. It would not have called the default. */
    if (signal->previous.sa_handler == SIG_DFL && !is_still_ours(number))
        return;
    sigaction(number, &signal->previous, NULL);
    if (getpid() == watch->owner && !watch->is_stopped) {
        kernel_timer_set(signal->deadline, &once, NULL);
        atomic_store(&signal->is_pending, true);
        sem_post(watch->wake_worker);
    } else { /* a forked child, or a process whose worker has finished */
        kill(getpid(), number);
    }
    errno = saved_errno;
}

static bool is_fault(int number)
{
    return number == SIGSEGV || number == SIGBUS || number == SIGILL || number == SIGFPE ||
           number == SIGABRT;
}

/* The crashing thread may hold a lock that the worker needs, so the wait is bounded. */
static void wait_for_last_profile(struct termination_watch *watch)
{
    const struct timespec pause = timespec_of(MILLISECOND);
    int64_t unset = 0;
    if (atomic_compare_exchange_strong(&watch->crash_deadline, &unset,
                                       now(CLOCK_MONOTONIC) + DEADLINE_SECONDS * SECOND)) {
        watch->crash = CRASH_PENDING;
        sem_post(watch->wake_worker);
    }
    while (watch->crash != CRASH_WRITTEN && !watch->is_stopped &&
           now(CLOCK_MONOTONIC) < watch->crash_deadline)
        nanosleep(&pause, NULL);
}

/* The runtime's libraries call this in place of sigaction, often from a signal handler.
 *
 * Every crash makes the runtime give up its handler for a fault, just before the process ends. That
 * also removes any handler of ours, so this call is the only notice that we can get.
 *
 * The runtime treats a SIGHUP that had a handler otherwise than one that had none. So it is shown
 * the action that we replaced, and when it puts that action back it gets ours again. */
static int intercept_sigaction(int number, const struct sigaction *action, struct sigaction *old)
{
    struct termination_watch *watch = &the_agent.termination;
    const struct watched *signal = find_watched(watch, number);
    if (getpid() != watch->owner || watch->is_stopped)
        return watch->next_sigaction(number, action, old);
    if (action && is_fault(number))
        wait_for_last_profile(watch);
    bool is_hidden = number == SIGHUP && signal->is_watched;
    if (is_hidden && action && action->sa_handler == signal->previous.sa_handler)
        action = &signal->ours;
    int result = watch->next_sigaction(number, action, old);
    if (is_hidden && result == 0 && old && old->sa_handler == hold_back)
        *old = signal->previous;
    return result;
}

/* Signals are handled in libcoreclr and in libSystem.Native, which the runtime loads from beside it
 * before any application code runs. A single-file program holds both. Returns whether both are
 * intercepted. */
static bool intercept_runtime(struct termination_watch *watch, const void *runtime)
{
    Dl_info object;
    struct text path = {0};
    if (!dladdr(runtime, &object) || !imports_replace(runtime, "sigaction", intercept_sigaction,
                                                      (void **)&watch->next_sigaction)) {
        log_line(LOG_INFO, "a crash will lose the samples that have not been written");
        return false;
    }
    const char *file = path_leaf(object.dli_fname);
    if (strcmp(file, "libcoreclr.so") != 0)
        return true;
    text_format(&path, "%.*slibSystem.Native.so", (int)(file - object.dli_fname), object.dli_fname);
    void *library = path.failed ? NULL : dlopen(path.bytes, RTLD_LAZY);
    const void *inside = library ? dlsym(library, "SystemNative_GetPid") : NULL;
    (void)dlerror();
    text_free(&path);
    return inside && imports_replace(inside, "sigaction", intercept_sigaction, NULL);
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

void termination_start(struct termination_watch *watch, sem_t *wake, const void *runtime)
{
    static const int numbers[WATCHED_COUNT] = {SIGTERM, SIGINT, SIGQUIT, SIGHUP};
    bool is_first_session = !watch->owner;
    for (size_t i = 0; i < WATCHED_COUNT; i++)
        watch->watched[i].number = numbers[i];
    watch->wake_worker = wake;
    watch->owner = getpid();
    watch->is_stopped = false;
    if (is_first_session)
        watch->is_intercepted = intercept_runtime(watch, runtime);
    for (struct watched *signal = watch->watched; signal < watch->watched + WATCHED_COUNT;
         signal++) {
        const struct kernel_event event = {.signal_number = signal->number,
                                           .notify = watch->owner == FIRST_PROCESS ? SIGEV_THREAD_ID
                                                                                   : SIGEV_SIGNAL,
                                           .thread = watch->owner};
        struct sigaction *theirs = &signal->previous;
        if ((signal->number == SIGHUP && !watch->is_intercepted) ||
            sigaction(signal->number, NULL, theirs) != 0 || !is_unclaimed(theirs, runtime) ||
            !kernel_timer_create(CLOCK_MONOTONIC, &event, &signal->deadline))
            continue;
        /* Go adds SA_ONSTACK to the runtime's handlers, since a goroutine has no room. */
        int stack = theirs->sa_handler == SIG_DFL ? SA_ONSTACK : theirs->sa_flags & SA_ONSTACK;
        signal->ours = (struct sigaction){.sa_handler = hold_back, .sa_flags = SA_RESTART | stack};
        signal->is_watched = true;
        sigaction(signal->number, &signal->ours, NULL);
    }
}

void termination_stop(struct termination_watch *watch)
{
    watch->is_stopped = true;
    termination_proceed(watch);
    for (struct watched *signal = watch->watched; signal < watch->watched + WATCHED_COUNT;
         signal++) {
        if (!signal->is_watched)
            continue;
        signal->is_watched = false;
        if (is_still_ours(signal->number))
            sigaction(signal->number, &signal->previous, NULL);
        kernel_timer_delete(signal->deadline);
    }
}

enum termination termination_pending(struct termination_watch *watch)
{
    if (watch->crash == CRASH_PENDING)
        return TERMINATION_BY_CRASH;
    for (const struct watched *signal = watch->watched; signal < watch->watched + WATCHED_COUNT;
         signal++) {
        if (signal->is_pending)
            return TERMINATION_BY_SIGNAL;
    }
    return TERMINATION_NONE;
}

/* The first thread may have ended, or may block the signal for longer than any walk does. */
static bool first_thread_refuses(struct termination_watch *watch, int number)
{
    const struct timespec pause = timespec_of(MILLISECOND);
    enum signal_state state;
    for (int look = 0;
         (state = thread_signal_state(watch->owner, number)) == SIGNAL_BLOCKED && look < MOST_LOOKS;
         look++)
        nanosleep(&pause, NULL);
    return state != SIGNAL_UNBLOCKED;
}

static void send_again(struct termination_watch *watch, const struct watched *signal)
{
    const struct itimerspec never = {0};
    struct itimerspec left = {0};
    kernel_timer_set(signal->deadline, &never, &left);
    bool was_sent = left.it_value.tv_sec == 0 && left.it_value.tv_nsec == 0;
    if (watch->owner == FIRST_PROCESS ? first_thread_refuses(watch, signal->number) : !was_sent)
        kill(watch->owner, signal->number);
    else if (!was_sent)
        syscall(SYS_tgkill, watch->owner, watch->owner, signal->number);
}

void termination_proceed(struct termination_watch *watch)
{
    enum crash pending = CRASH_PENDING;
    atomic_compare_exchange_strong(&watch->crash, &pending, CRASH_WRITTEN);
    for (struct watched *signal = watch->watched; signal < watch->watched + WATCHED_COUNT;
         signal++) {
        if (atomic_exchange(&signal->is_pending, false))
            send_again(watch, signal);
    }
}
