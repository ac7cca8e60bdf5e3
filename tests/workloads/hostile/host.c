/* The native functions that the stress tests' application, Program.cs, calls. */
#include <fcntl.h>
#include <malloc.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define EXPORT __attribute__((visibility("default")))

static atomic_int received;

static void count_signal(int number)
{
    (void)number;
    received++;
}

EXPORT void host_take_signal(void)
{
    sigaction(SIGURG, &(struct sigaction){.sa_handler = count_signal, .sa_flags = SA_RESTART},
              NULL);
}

/* When this library is preloaded, it can install a handler for the agent's signal before the agent
 * does. */
__attribute__((constructor)) static void take_signal_first(void)
{
    if (getenv("HOST_OWNS_SIGNAL"))
        host_take_signal();
}

EXPORT int host_signals_received(void)
{
    return received;
}

EXPORT void host_send_signal(void)
{
    (void)raise(SIGURG);
}

EXPORT void host_use_every_descriptor(void)
{
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){0, 0});
}

EXPORT int host_fork_and_wait(void)
{
    int status = 0;
    pid_t child = fork();
    if (child == 0) {
        for (volatile int i = 0; i < 100000; i++)
            continue;
        _exit(7);
    }
    return waitpid(child, &status, 0) == child ? WEXITSTATUS(status) : -1;
}

EXPORT void host_crash(void)
{
    int *volatile nowhere = (int *)sizeof(int);
    *nowhere = 1;
}

EXPORT void host_abort(void)
{
    abort();
}

EXPORT void host_exit(void)
{
    exit(6);
}

/* Returns how many bytes of this thread's alternate signal stack have never been used. Its first
 * page is a guard page. */
EXPORT long host_alternate_stack_room(void)
{
    stack_t stack;
    if (sigaltstack(NULL, &stack) != 0 || !stack.ss_sp)
        return -1;
    const char *low = (char *)stack.ss_sp + sysconf(_SC_PAGESIZE);
    const char *at = low;
    while (at < (char *)stack.ss_sp + stack.ss_size && !*at)
        at++;
    return at - low;
}

static void *call(void *callback)
{
    ((void (*)(void))callback)();
    return NULL;
}

EXPORT void host_call_on_new_thread(void (*callback)(void))
{
    pthread_t thread;
    if (pthread_create(&thread, NULL, call, (void *)callback) != 0 ||
        pthread_join(thread, NULL) != 0)
        abort();
}

EXPORT double host_cpu_seconds(void)
{
    return (double)clock() / CLOCKS_PER_SEC;
}

/* Returns the anonymous memory that is really in use. Even with no agent, glibc's arenas retain
 * more and more freed memory, and the kernel gradually rounds regions up to huge pages. Neither is
 * a leak, so both are kept out of the figure. */
EXPORT long host_anonymous_kilobytes(void)
{
    char text[4096] = "";
    prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
#ifdef __GLIBC__
    mallopt(M_TRIM_THRESHOLD, 128 << 10); /* the default, which would otherwise rise */
    malloc_trim(0);
#endif
    int file = open("/proc/self/status", O_RDONLY);
    const char *line = read(file, text, sizeof text - 1) > 0 ? strstr(text, "RssAnon:") : NULL;
    close(file);
    return line ? strtol(line + strlen("RssAnon:"), NULL, 10) : -1;
}

/* The runtime's signal for a suspension would cut a single sleep short. */
EXPORT void host_sleep(int milliseconds)
{
    struct timespec left = {.tv_nsec = milliseconds * 1000000L};
    while (nanosleep(&left, &left) != 0)
        continue;
}
