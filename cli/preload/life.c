/* Decides when the agent runs in this process. Until the program has used some CPU time or has
 * started a thread of its own, it has only a timer of ours, and no thread. */
#include "cli/preload/preload.h"

#include "base/clock.h"
#include "base/kernel_timer.h"
#include "base/process.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CPU_BEFORE_START (PRELOAD_CPU_MILLISECONDS * MILLISECOND)
/* A process that is not started by its CPU time must at least live this long. */
#define LIFE_BEFORE_START (10 * MILLISECOND)
#define LONGEST_WAIT_TO_FORK (2 * SECOND)

enum { MOST_SETTINGS = 128, SETTINGS_SIZE = 32 << 10, NO_TIMER = -1 };

enum phase {
    PHASE_OFF,     /* before the constructor, and for good once there is nothing more to do */
    PHASE_WAITING, /* there are no threads of ours */
    PHASE_CHANGING,
    PHASE_RUNNING,
};

static struct {
    _Atomic enum phase phase;
    pid_t process;   /* the child of a vfork shares this memory, and has another id */
    clockid_t clock; /* of the calling thread */
    int timer;
    int signal_number;
    bool samples_idle_time;
    bool has_safe_points;
    atomic_bool has_threads;
    struct preload_link link;
    char agent[PATH_MAX];
    char *settings[MOST_SETTINGS + 1];
    char settings_text[SETTINGS_SIZE];
} life;

/* glibc has pthread_atfork only in a static library. */
extern int glibc_atfork(void (*)(void), void (*)(void), void (*)(void),
                        void *) __asm__("__register_atfork") __attribute__((weak));
extern int musl_atfork(void (*)(void), void (*)(void), void (*)(void)) __asm__("pthread_atfork")
    __attribute__((weak));

static bool change_phase(enum phase from, enum phase to)
{
    return atomic_compare_exchange_strong(&life.phase, &from, to);
}

static void on_timer(int number, siginfo_t *info, void *context);

static bool is_ours(const struct sigaction *action)
{
    return action->sa_sigaction == on_timer ||
           (life.link.handler && action->sa_sigaction == life.link.handler);
}

static void set_timer(int64_t nanoseconds)
{
    kernel_timer_set(life.timer, &(struct itimerspec){.it_value = timespec_of(nanoseconds)}, NULL);
}

/* Both signals are ignored by default. The timer fires only once, in case the program installs a
 * handler in a way that we do not see. */
static void start_timer(void)
{
    static const int numbers[] = {SIGURG, SIGWINCH};
    struct sigaction ours = {.sa_sigaction = on_timer, .sa_flags = SA_SIGINFO | SA_RESTART};
    struct sigaction theirs;
    sigfillset(&ours.sa_mask);
    for (size_t i = 0; i < sizeof numbers / sizeof *numbers && life.timer == NO_TIMER; i++) {
        const struct kernel_event event = {
            .signal_number = numbers[i], .notify = SIGEV_THREAD_ID, .thread = current_thread_id()};
        if (real_sigaction(numbers[i], NULL, &theirs) != 0 ||
            (theirs.sa_handler != SIG_DFL && !is_ours(&theirs)) ||
            !kernel_timer_create(life.clock, &event, &life.timer))
            continue;
        life.signal_number = numbers[i];
        real_sigaction(numbers[i], &ours, NULL);
        set_timer(CPU_BEFORE_START);
    }
}

/* It leaves the signal free for the agent. */
static void stop_timer(void)
{
    struct sigaction current;
    if (life.timer == NO_TIMER)
        return;
    kernel_timer_delete(life.timer);
    life.timer = NO_TIMER;
    if (real_sigaction(life.signal_number, NULL, &current) == 0 && is_ours(&current))
        real_sigaction(life.signal_number, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
}

static void start(int64_t delay)
{
    if (!change_phase(PHASE_WAITING, PHASE_CHANGING))
        return;
    stop_timer();
    change_phase(PHASE_CHANGING,
                 threads_start(&life.link, life.agent, delay) ? PHASE_RUNNING : PHASE_OFF);
}

static void on_timer(int number, siginfo_t *info, void *context)
{
    int saved_errno = errno;
    (void)number;
    if (info->si_code != SI_TIMER || life.phase == PHASE_OFF)
        return;
    if (life.phase == PHASE_WAITING && is_safe_point(context))
        start(0);
    else
        set_timer(1); /* the next tick */
    errno = saved_errno;
}

void life_resume(void)
{
    int saved_errno = errno;
    bool is_due = life.has_threads || life.samples_idle_time;
    if (!is_due && life.has_safe_points)
        start_timer();
    if (change_phase(PHASE_CHANGING, PHASE_WAITING) && is_due)
        start(LIFE_BEFORE_START);
    errno = saved_errno;
}

bool life_pause(void)
{
    if (life.phase == PHASE_OFF || getpid() != life.process)
        return false;
    if (change_phase(PHASE_WAITING, PHASE_CHANGING))
        return true;
    if (!change_phase(PHASE_RUNNING, PHASE_CHANGING))
        return false;
    int saved_errno = errno;
    bool is_stopped = threads_stop(&life.link);
    if (!is_stopped)
        life.phase = PHASE_OFF;
    errno = saved_errno;
    return is_stopped;
}

bool life_withdraw_handler(int number)
{
    if (life.phase != PHASE_WAITING || life.timer == NO_TIMER || number != life.signal_number ||
        getpid() != life.process || !change_phase(PHASE_WAITING, PHASE_CHANGING))
        return false;
    stop_timer();
    return true;
}

void jitunwind_preload_retire(void)
{
    if (life.phase == PHASE_OFF || getpid() != life.process)
        return;
    int saved_errno = errno;
    if (life_pause())
        stop_timer();
    life.phase = PHASE_OFF;
    errno = saved_errno;
}

/* Many programs block every signal in their worker threads, so that one thread handles them all.
 * Such threads could not be sampled. If the program has no use for SIGURG, this unblocks that one.
 */
static bool unblock_for_sampling(void)
{
    struct sigaction action;
    sigset_t mask;
    if (pthread_sigmask(SIG_BLOCK, NULL, &mask) != 0 || !sigismember(&mask, SIGURG) ||
        !sigismember(&mask, SIGVTALRM) || real_sigaction(SIGURG, NULL, &action) != 0 ||
        (action.sa_handler != SIG_DFL && !is_ours(&action)))
        return false;
    sigdelset(&mask, SIGURG);
    return pthread_sigmask(SIG_SETMASK, &mask, NULL) == 0;
}

void life_after_thread(bool was_unblocked)
{
    sigset_t only;
    sigemptyset(&only);
    sigaddset(&only, SIGURG);
    if (was_unblocked)
        pthread_sigmask(SIG_BLOCK, &only, NULL);
}

bool life_before_thread(void)
{
    int saved_errno = errno;
    if (!atomic_exchange(&life.has_threads, true))
        options_remove();
    if (life.phase == PHASE_WAITING && getpid() == life.process)
        start(LIFE_BEFORE_START);
    errno = saved_errno;
    return life.phase != PHASE_OFF && unblock_for_sampling();
}

thread_greeting *life_thread_greeting(void)
{
    return life.phase == PHASE_RUNNING ? life.link.thread_started : NULL;
}

/* Functions such as daemon fork without calling our hook, but they do call this. */
static void after_fork_in_child(void)
{
    if (life.phase == PHASE_OFF)
        return;
    int saved_errno = errno;
    life.process = getpid();
    life.timer = NO_TIMER;
    life.has_threads = false;
    life.link.busy.mutex = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    life.phase = PHASE_WAITING;
    if (life.has_safe_points)
        start_timer();
    errno = saved_errno;
}

pid_t life_fork(pid_t (*fork)(void))
{
    if (life.phase == PHASE_OFF)
        return fork();
    const struct timespec deadline = timespec_of(now(CLOCK_REALTIME) + LONGEST_WAIT_TO_FORK);
    bool is_held = pthread_mutex_timedlock(&life.link.busy.mutex, &deadline) == 0;
    pid_t child = fork();
    if (child != 0 && is_held)
        pthread_mutex_unlock(&life.link.busy.mutex);
    else if (child == 0 && !is_held)
        jitunwind_preload_retire();
    else if (child == 0 && life.samples_idle_time)
        start(LIFE_BEFORE_START);
    return child;
}

/* The program may change or overwrite its environment before the agent reads it. */
static void copy_settings(void)
{
    size_t count = 0;
    size_t used = 0;
    for (char **variable = environ; *variable && count < MOST_SETTINGS; variable++) {
        if (strncmp(*variable, "JITUNWIND_", strlen("JITUNWIND_")) != 0 &&
            strncmp(*variable, "PYROSCOPE_", strlen("PYROSCOPE_")) != 0)
            continue;
        size_t size = strlen(*variable) + 1;
        if (size > SETTINGS_SIZE - used)
            continue;
        life.settings[count++] = memcpy(life.settings_text + used, *variable, size);
        used += size;
    }
    life.link.environment = life.settings;
}

static void begin(const char *collector, const char *mode)
{
    const char *leaf = strrchr(collector, '/');
    if (!leaf || (size_t)(leaf - collector) + sizeof "/" PRELOAD_AGENT > sizeof life.agent)
        return;
    bool is_recording = access(collector, F_OK) == 0;
    memcpy(life.agent, collector, (size_t)(leaf - collector));
    const struct known_runtime *runtime = options_add(life.agent, is_recording);
    if (!is_recording)
        return;
    memcpy(life.agent + (leaf - collector), "/" PRELOAD_AGENT, sizeof "/" PRELOAD_AGENT);
    if (runtime)
        life.link.request = runtime->request;
    copy_settings();
    life.link.started_at = now(CLOCK_REALTIME);
    life.process = getpid();
    life.timer = NO_TIMER;
    life.clock = kernel_timers_interrupt_calls() ? thread_user_clock(0) : thread_clock(0);
    life.has_safe_points = safe_points_find();
    life.samples_idle_time = life.has_safe_points && strcmp(mode, "wall") == 0;
    if (glibc_atfork)
        glibc_atfork(NULL, NULL, after_fork_in_child, NULL);
    else if (musl_atfork)
        musl_atfork(NULL, NULL, after_fork_in_child);
    life.phase = PHASE_CHANGING;
    life_resume();
}

__attribute__((constructor)) static void at_start(void)
{
    int saved_errno = errno;
    const char *collector = getenv("JITUNWIND_COLLECTOR");
    const char *mode = getenv(PRELOAD_VARIABLE);
    hooks_start();
    if (collector && mode)
        begin(collector, mode);
    errno = saved_errno;
}

__attribute__((destructor)) static void at_exit(void)
{
    life_pause();
}
