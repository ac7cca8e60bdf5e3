/* The native half of Fragile.cs: code that works without a profiler, but that a careless profiler
 * would crash or disturb. */
#include <dlfcn.h>
#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define EXPORT __attribute__((visibility("default")))

static double thread_seconds(void)
{
    struct timespec time;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

EXPORT __attribute__((noinline)) void host_burn(double seconds)
{
    for (double end = thread_seconds() + seconds; thread_seconds() < end;) {
        for (volatile int i = 0; i < 100000; i++)
            continue;
    }
}

struct plan {
    double seconds_before;
    double seconds;
    long room;
    useconds_t wait;
};

static void *burn_with_room(void *argument)
{
    const struct plan *plan = argument;
    pthread_attr_t attributes;
    void *low;
    size_t size;
    host_burn(plan->seconds_before);
    usleep(plan->wait); /* as a pool's thread waits for its first job */
    pthread_getattr_np(pthread_self(), &attributes);
    pthread_attr_getstack(&attributes, &low, &size);
    pthread_attr_destroy(&attributes);
    volatile char *filler = __builtin_alloca((size_t)((char *)&size - (char *)low - plan->room));
    filler[0] = 1;
    host_burn(plan->seconds);
    filler[0] = 2;
    return NULL;
}

static void run_plan(long size, struct plan plan)
{
    long least = sysconf(_SC_THREAD_STACK_MIN);
    pthread_attr_t attributes;
    pthread_t thread;
    if (pthread_attr_init(&attributes) ||
        pthread_attr_setstacksize(&attributes, (size_t)(size < least ? least : size)) ||
        pthread_create(&thread, &attributes, burn_with_room, &plan) || pthread_join(thread, NULL))
        abort();
}

/* Runs a thread that works for a while, waits until the agent has found it, and then works with
 * only `room` bytes of its stack left. */
EXPORT void host_run_with_room(long size, long room, double seconds_before, double seconds)
{
    /* A short first run binds symbols and lets an emulator translate the code, so that the real
     * thread spends no time on either. */
    run_plan(1 << 20, (struct plan){0, 1e-6, 1 << 19, 1});
    run_plan(size, (struct plan){seconds_before, seconds, room, 700000});
}

/* Resets the handler of every signal except those that the runtime uses. */
EXPORT void host_reset_signals(void)
{
    for (int number = SIGUSR1; number <= SIGRTMAX; number++) {
        if (number != SIGSEGV && number != SIGRTMIN)
            (void)signal(number, SIG_DFL);
    }
}

/* Counts the process's POSIX timers by trying their IDs, which the kernel assigns from 0. */
EXPORT int host_count_timers(void)
{
    int count = 0;
    struct itimerspec times;
    for (int id = 0; id < 20000; id++)
        count += syscall(SYS_timer_gettime, id, &times) == 0;
    return count;
}

/* Spends most of its time entering a call that would block, and counts the interruptions. */
EXPORT int host_count_interruptions(double seconds)
{
    static struct pollfd idle[500];
    int ends[2];
    int count = 0;
    if (pipe(ends) != 0)
        abort();
    for (size_t i = 0; i < sizeof idle / sizeof *idle; i++)
        idle[i] = (struct pollfd){.fd = ends[0], .events = POLLIN};
    for (double end = thread_seconds() + seconds; thread_seconds() < end;) {
        count += ppoll(idle, sizeof idle / sizeof *idle, &(struct timespec){0, 1000}, NULL) < 0 &&
                 errno == EINTR;
        for (volatile int i = 0; i < 20000; i++)
            continue;
    }
    return count;
}

static void (*set_label)(const char *name, const char *value);
static atomic_bool is_done;

static void *keep_labelling(void *unused)
{
    while (!is_done)
        set_label("name", "value");
    return unused;
}

/* Forks while another thread uses one of the agent's locks. Returns how many children hung. */
EXPORT int host_fork_while_labelling(void)
{
    void *agent = dlopen(getenv("CORECLR_PROFILER_PATH"), RTLD_LAZY | RTLD_NOLOAD);
    pthread_t thread;
    int hung = 0;
    *(void **)&set_label = dlsym(agent, "jitunwind_agent_set_process_label");
    if (!set_label || pthread_create(&thread, NULL, keep_labelling, NULL) != 0)
        abort();
    for (int i = 0; i < 40 && !hung; i++) {
        int status = 0;
        pid_t child = fork();
        if (child == 0) {
            alarm(20);
            set_label("name", "child");
            _exit(0);
        }
        hung += waitpid(child, &status, 0) != child || status != 0;
    }
    is_done = true;
    pthread_join(thread, NULL);
    return hung;
}
