#include "session.h"

#include "clr/com.h"
#include "export/output.h"
#include "profile/registered.h"
#include "profile/stacks.h"
#include "sampling/alternate_stack.h"
#include "sampling/signals.h"
#include "sampling/termination.h"
#include "sampling/timers.h"
#include "util/log.h"

#include <errno.h>
#include <inttypes.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum {
    MILLISECOND = 1000000,
    BUSY_INTERVAL = 50 * MILLISECOND,
    IDLE_INTERVAL = 500 * MILLISECOND,
    CPU_BETWEEN_SCANS = 5 * MILLISECOND,
    SILENT_PERIODS = 20,
    SHORTEST_SILENCE = 200 * MILLISECOND,
    STALL_SECONDS = 5,
    WORKER_STACK = 1 << 20, /* musl's default is too small for the demangler */
};

static struct profile profile;
static struct output output;
static int signal_number;
static clockid_t worker_clock;
static sem_t wake;
static sem_t finished;
static atomic_bool should_finish;
static _Atomic pid_t owner; /* 0 unless the worker is running */

static int64_t now(clockid_t clock)
{
    struct timespec time = {0};
    clock_gettime(clock, &time);
    return time.tv_sec * NANOSECONDS_PER_SECOND + time.tv_nsec;
}

static bool wait_for(sem_t *semaphore, int64_t nanoseconds)
{
    int64_t end = now(CLOCK_REALTIME) + nanoseconds;
    const struct timespec deadline = {end / NANOSECONDS_PER_SECOND, end % NANOSECONDS_PER_SECOND};
    int result;
    do
        result = sem_timedwait(semaphore, &deadline);
    while (result != 0 && errno == EINTR);
    return result == 0;
}

static void collect(void)
{
    samples_drain(stacks_add_sample, &profile);
    registered_forget_names();
    stacks_add_dropped(&profile, samples_take_dropped());
}

static void write_profile(int64_t started)
{
    collect();
    profile.duration_nanoseconds = now(CLOCK_MONOTONIC) - started;
    output_write(&output, &profile);
    log_line(LOG_INFO, "%" PRIu64 " stacks were walked", profile.walks);
}

/* A new owner of our signal may pass ours on to us. If it does not, the timers move to another. */
static void keep_signal(int64_t cpu)
{
    static uint64_t walks;
    static int64_t cpu_at_sample;
    if (profile.walks != walks) {
        walks = profile.walks;
        cpu_at_sample = cpu;
    }
    if (!signal_number || cpu - cpu_at_sample < SHORTEST_SILENCE ||
        cpu - cpu_at_sample < SILENT_PERIODS * profile.period_nanoseconds ||
        signals_is_ours(signal_number))
        return;
    int taken = signal_number;
    timers_stop();
    signal_number = samples_start(&wake);
    timers_start(signal_number, profile.period_nanoseconds);
    cpu_at_sample = cpu;
    LOG_ONCE(LOG_WARN, "another library took signal %d; %s", taken,
             signal_number ? "sampling goes on with another" : "sampling has stopped");
}

static void *work(void *unused)
{
    int64_t started = now(CLOCK_MONOTONIC);
    int64_t cpu_at_scan = INT32_MIN;
    (void)unused;
    pthread_setname_np(pthread_self(), "jitunwind");
    while (!atomic_load(&should_finish)) {
        /* While the application is idle, no thread can have done anything worth finding. */
        int64_t cpu = now(CLOCK_PROCESS_CPUTIME_ID) - now(CLOCK_THREAD_CPUTIME_ID);
        bool is_busy = cpu - cpu_at_scan >= CPU_BETWEEN_SCANS;
        if (is_busy) {
            cpu_at_scan = cpu;
            keep_signal(cpu);
            timers_scan();
        }
        wait_for(&wake, is_busy ? BUSY_INTERVAL : IDLE_INTERVAL);
        collect();
        if (termination_is_pending()) {
            write_profile(started);
            termination_proceed();
        }
    }
    timers_stop();
    write_profile(started);
    registered_keep_names(false);
    sem_post(&finished);
    return NULL;
}

/* With every signal blocked, so that none of the application's is handled there. */
static int start_worker(void)
{
    sigset_t all;
    sigset_t previous;
    pthread_attr_t attributes;
    pthread_t thread;
    sigfillset(&all);
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, WORKER_STACK);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    pthread_sigmask(SIG_SETMASK, &all, &previous);
    int error = pthread_create(&thread, &attributes, work, NULL);
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    pthread_attr_destroy(&attributes);
    if (!error)
        pthread_getcpuclockid(thread, &worker_clock);
    return error;
}

void session_start(const struct settings *settings)
{
    sem_init(&wake, 0, 0);
    sem_init(&finished, 0, 0);
    profile_start(&profile, now(CLOCK_REALTIME), NANOSECONDS_PER_SECOND / settings->hertz);
    profile.most_bytes = (size_t)settings->most_megabytes << 20;
    output_prepare(&output, settings);
    signal_number = samples_start(&wake);
    if (!signal_number) {
        log_line(LOG_ERROR, "not profiling: SIGPROF and the real-time signals have other owners");
        return;
    }
    alternate_stack_start();
    timers_start(signal_number, profile.period_nanoseconds);
    registered_keep_names(true);
    int error = start_worker();
    if (error) {
        timers_stop();
        registered_keep_names(false);
        log_line(LOG_ERROR, "not profiling: cannot start a thread: %s", strerror(error));
        return;
    }
    atomic_store(&owner, getpid());
    termination_start(&wake, clr_info->slots);
    (void)atexit(session_finish); /* native code may call exit without telling the runtime */
    log_line(LOG_INFO, "version %s is sampling at %u Hz", jitunwind_version(), settings->hertz);
}

void session_finish(void)
{
    if (atomic_load(&owner) != getpid() || atomic_exchange(&should_finish, true))
        return;
    sem_post(&wake);
    /* The worker may need a lock that an exiting thread holds, or a disk that does not answer. */
    int64_t used;
    do {
        used = now(worker_clock);
        if (wait_for(&finished, (int64_t)STALL_SECONDS * NANOSECONDS_PER_SECOND))
            return;
    } while (now(worker_clock) != used);
    log_line(LOG_ERROR, "gave up on the profile: no progress in %d seconds", STALL_SECONDS);
}
