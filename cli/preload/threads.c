/* The agent runs on a worker thread that has a table of file descriptors to itself. So the program
 * cannot close the agent's files, and gets the same numbers for its own as it would alone.
 *
 * A process exits on whichever of its threads ends last, which then flushes the program's files.
 * That must not be the worker. So a keeper thread, which shares the program's table, starts the
 * worker and outlives it. */
#include "cli/preload/preload.h"

#include "base/clock.h"
#include "base/process.h"

#include <dlfcn.h>
#include <link.h>
#include <sched.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>

#define LONGEST_STALL (2 * SECOND)
#define LONGEST_STOP (60 * SECOND)
#define BETWEEN_LOOKS (MILLISECOND / 5)

enum { STACK_SIZE = 2 << 20, SYSTEM_CALL_CLOSE_RANGE = 436, CLOSE_RANGE_UNSHARES = 2 };
enum { FIRST_AFTER_STDERR = 3, MOST_CLOSED_ONE_BY_ONE = 1 << 16 };

static struct {
    struct preload_link *link;
    const char *agent;
    int64_t delay;
    sem_t wake;
    _Atomic pid_t keeper; /* 0 until it runs */
    _Atomic pid_t worker;
    _Atomic int64_t finished_at; /* when the keeper's function returned, or 0 */
} threads;

static bool create(pthread_t *thread, void *(*run)(void *), int detach_state)
{
    pthread_attr_t attributes[2]; /* glibc's is larger than musl's on ARM64 */
    pthread_attr_init(attributes);
    pthread_attr_setstacksize(attributes, STACK_SIZE);
    pthread_attr_setdetachstate(attributes, detach_state);
    int error = real_pthread_create(thread, attributes, run, NULL);
    pthread_attr_destroy(attributes);
    return !error;
}

/* Only stderr is kept, for the agent's messages about its settings. close_range needs Linux 5.9,
 * and a container's filter may refuse unshare. */
static bool take_own_descriptors(void)
{
    struct rlimit limit = {0};
    if (syscall(SYSTEM_CALL_CLOSE_RANGE, FIRST_AFTER_STDERR, ~0U, CLOSE_RANGE_UNSHARES) != 0) {
        if (getrlimit(RLIMIT_NOFILE, &limit) != 0 || syscall(SYS_unshare, CLONE_FILES) != 0)
            return false;
        for (int file = FIRST_AFTER_STDERR;
             (rlim_t)file < limit.rlim_cur && file < MOST_CLOSED_ONE_BY_ONE; file++)
            close(file);
    }
    close(STDIN_FILENO);
    close(STDOUT_FILENO);
    return true;
}

static int is_dotnet_library(struct dl_phdr_info *object, size_t size, void *argument)
{
    (void)size;
    (void)argument;
    return strstr(object->dlpi_name, "/libhostfxr.so") ||
           strstr(object->dlpi_name, "/libcoreclr.so");
}

/* CoreCLR loads the agent itself. A single-file program holds that runtime, and exports its table
 * for debuggers. If the runtime comes later still, its agent retires this library. */
static bool has_coreclr(void)
{
    return dl_iterate_phdr(is_dotnet_library, NULL) || dlsym(RTLD_DEFAULT, "g_dacTable");
}

static void *work(void *argument)
{
    struct preload_link *link = threads.link;
    threads.worker = current_thread_id();
    pthread_mutex_lock(&link->busy.mutex);
    if (!link->should_stop && !has_coreclr()) {
        link->has_own_descriptors = take_own_descriptors();
        void *agent = dlopen(threads.agent, RTLD_NOW | RTLD_LOCAL);
        preload_run *run = agent ? (preload_run *)dlsym(agent, PRELOAD_RUN) : NULL;
        if (run && !link->should_stop)
            run(link);
    }
    pthread_mutex_unlock(&link->busy.mutex);
    return argument;
}

static void *keep(void *argument)
{
    pthread_t worker;
    threads.link->keeper = current_thread_id();
    threads.keeper = threads.link->keeper;
    syscall(SYS_prctl, PR_SET_NAME, "jitunwind", 0, 0, 0);
    if (!wait_for(&threads.wake, threads.delay) && create(&worker, work, PTHREAD_CREATE_JOINABLE))
        pthread_join(worker, NULL);
    threads.finished_at = now(CLOCK_MONOTONIC);
    return argument;
}

/* They block every signal, so that none of the program's is handled there. */
bool threads_start(struct preload_link *link, const char *path, int64_t delay_nanoseconds)
{
    sigset_t all;
    sigset_t previous;
    pthread_t keeper;
    threads.link = link;
    threads.agent = path;
    threads.delay = delay_nanoseconds;
    threads.keeper = threads.worker = 0;
    threads.finished_at = 0;
    link->should_stop = false;
    sem_init(&threads.wake, 0, 0);
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &previous);
    bool is_started = create(&keeper, keep, PTHREAD_CREATE_DETACHED);
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    return is_started;
}

/* The kernel must have let go of them too, which it does some time after a join would return. The
 * keeper itself asks this when it is the last thread, and so runs the exit handlers. */
static bool have_ended(void)
{
    if (threads.finished_at && now(CLOCK_MONOTONIC) - threads.finished_at > SECOND)
        return true; /* other threads may have their ids by now */
    return threads.keeper &&
           (threads.keeper == current_thread_id() || !thread_exists(threads.keeper)) &&
           (!threads.worker || !thread_exists(threads.worker));
}

/* The caller may hold a lock that the worker needs. */
bool threads_stop(struct preload_link *link)
{
    const struct timespec pause = timespec_of(BETWEEN_LOOKS);
    int64_t start = now(CLOCK_MONOTONIC);
    int64_t progressed_at = start;
    int64_t used = 0;
    link->should_stop = true;
    sem_post(&threads.wake);
    if (link->wake)
        sem_post(link->wake);
    while (!have_ended()) {
        int64_t time = now(CLOCK_MONOTONIC);
        int64_t used_now = threads.worker ? now(thread_clock(threads.worker)) : 0;
        progressed_at = used_now != used ? time : progressed_at;
        used = used_now;
        if (time - progressed_at > LONGEST_STALL || time - start > LONGEST_STOP)
            return false;
        syscall(SYS_nanosleep, &pause, NULL); /* the C library's is a cancellation point */
    }
    return true;
}
