/* Things that programs do which a preloaded profiler could disturb. The argument names one of them.
 * Its output and its status must be the same under `record` as they are without it. The
 * variable SPIN sets the milliseconds of CPU time that each spinning function uses. */
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <spawn.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { STATUS = 7, SHORT_THREAD_MILLISECONDS = 5, NOBODY = 65534 };

static char *program;
static int64_t spin_milliseconds;

static int64_t thread_milliseconds(void)
{
    struct timespec time;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return time.tv_sec * 1000 + time.tv_nsec / 1000000;
}

#define SPINNER(name, step)                                                                        \
    static __attribute__((noinline)) void name(void)                                               \
    {                                                                                              \
        for (int64_t end = thread_milliseconds() + spin_milliseconds;                              \
             thread_milliseconds() < end;) {                                                       \
            for (volatile int i = 0; i < 20000; i++)                                               \
                (step);                                                                            \
        }                                                                                          \
        (void)puts(#name);                                                                         \
    }

static void allocate(int round)
{
    void *volatile memory = malloc((size_t)round % 5000 + 2000);
    free(memory);
}

SPINNER(spin_before, (void)i)
SPINNER(spin_after, (void)i)
SPINNER(spin_in_malloc, allocate(i))

static void print_status(pid_t child)
{
    int status = 0;
    waitpid(child, &status, 0);
    printf("child: %d\n", status);
}

static void print_result(const char *call, int result)
{
    printf("%s: %s\n", call, result == 0 ? "ok" : strerror(errno));
}

static void after(void)
{
    spin_after();
}

static void executes(void)
{
    spin_before();
    execv("/missing", (char *[]){program, NULL});
    execv(program, (char *[]){program, "after", NULL});
}

/* The child is forked while the agent is running, and then forks one of its own. */
static void forks(void)
{
    spin_before();
    pid_t child = fork();
    if (child == 0) {
        spin_after();
        pid_t grandchild = fork();
        if (grandchild == 0)
            _exit(1);
        print_status(grandchild);
        _exit(2);
    }
    print_status(child);
}

static void spawns(void)
{
    pid_t child;
    spin_before();
    if (posix_spawn(&child, program, NULL, NULL, (char *[]){program, "after", NULL}, environ) == 0)
        print_status(child);
    child = vfork(); /* NOLINT: this is the subject */
    if (child == 0)
        _exit(1);
    print_status(child);
    spin_in_malloc();
}

static void crashes(void)
{
    spin_before();
    spin_after();
    (void)raise(SIGKILL);
}

static void closes_descriptors(void)
{
    int wrong = 0;
    spin_before();
    for (int64_t end = thread_milliseconds() + spin_milliseconds; thread_milliseconds() < end;) {
        for (int file = 3; file < 20; file++)
            wrong += close(file) == 0;
        int lowest = dup(STDOUT_FILENO);
        wrong += lowest != 3 || close(lowest) != 0;
    }
    printf("descriptors that were not mine: %d\n", wrong);
    spin_after();
}

static void unshares(void)
{
    spin_before();
    print_result("unshare", unshare(CLONE_NEWUSER));
    spin_after();
}

/* As setpriv does, it takes back its capabilities after it has changed user. */
static void changes_user(void)
{
    uint32_t header[] = {0x20080522, 0};
    uint32_t sets[6] = {0};
    spin_before();
    print_result("capget", (int)syscall(SYS_capget, header, sets));
    print_result("prctl", prctl(PR_SET_KEEPCAPS, 1, 0, 0, 0));
    print_result("setresuid", setresuid(NOBODY, NOBODY, NOBODY));
    print_result("capset", (int)syscall(SYS_capset, header, sets));
    print_result("setresgid", setresgid(NOBODY, NOBODY, NOBODY));
    spin_after();
}

/* The filter kills the process if it starts a thread. */
static void filters_calls(void)
{
    enum { LOAD = 0x20, JUMP_IF_EQUAL = 0x15, RETURN = 0x06, CLONE3 = 435, MODE_FILTER = 2 };
    const struct {
        uint16_t code;
        uint8_t if_true, if_false;
        uint32_t operand;
    } filter[] = {{LOAD, 0, 0, 0},
                  {JUMP_IF_EQUAL, 2, 0, SYS_clone},
                  {JUMP_IF_EQUAL, 1, 0, CLONE3},
                  {RETURN, 0, 0, 0x7fff0000},
                  {RETURN, 0, 0, 0x80000000}};
    const struct {
        uint16_t length;
        const void *instructions;
    } whole = {sizeof filter / sizeof *filter, filter};
    print_result("prctl", prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
    print_result("seccomp", prctl(PR_SET_SECCOMP, MODE_FILTER, &whole, 0, 0));
    spin_after();
}

static void *last_thread(void *argument)
{
    spin_after();
    return argument;
}

/* The output stays in its buffer until the last thread has ended. */
static void leaves_a_thread(void)
{
    pthread_t thread;
    (void)fputs("buffered\n", fdopen(dup(STDOUT_FILENO), "w"));
    spin_before();
    pthread_create(&thread, NULL, last_thread, NULL);
    pthread_exit(NULL);
}

static __attribute__((noinline)) void *short_thread(void *argument)
{
    while (thread_milliseconds() < SHORT_THREAD_MILLISECONDS)
        continue;
    return argument;
}

static void has_short_threads(void)
{
    spin_before();
    for (int64_t used = 0; used < spin_milliseconds; used += SHORT_THREAD_MILLISECONDS) {
        pthread_t thread;
        if (pthread_create(&thread, NULL, short_thread, NULL) == 0)
            pthread_join(thread, NULL);
    }
}

static void blocks_signals(void)
{
    pthread_t thread;
    sigset_t mask;
    sigfillset(&mask);
    pthread_sigmask(SIG_SETMASK, &mask, NULL);
    pthread_create(&thread, NULL, last_thread, NULL);
    pthread_join(thread, NULL);
    pthread_sigmask(SIG_BLOCK, NULL, &mask);
    printf("still blocked: %d\n", sigismember(&mask, SIGURG));
}

/* The names are as rustc mangles them, in its older scheme and in its newer one. */
static void older_rust(void) __asm__("_ZN4demo5older17h0123456789abcdefE");
static void newer_rust(void) __asm__("_RNvCs1234_4demo5newer");
SPINNER(older_rust, (void)i)
SPINNER(newer_rust, (void)i)

static void has_rust_names(void)
{
    older_rust();
    newer_rust();
}

static void looks_at_signals(void)
{
    struct sigaction action;
    sigset_t mask;
    spin_before();
    sigprocmask(SIG_BLOCK, NULL, &mask);
    for (int number = 1; number < SIGSYS; number++) {
        if (number != SIGURG && sigaction(number, NULL, &action) == 0)
            printf("%d%d ", action.sa_handler == SIG_DFL, sigismember(&mask, number));
    }
}

static void resets_signals(void)
{
    struct sigaction action = {.sa_handler = SIG_DFL};
    struct sigaction previous;
    sigaction(SIGURG, &action, &previous);
    printf("default: %d\n", previous.sa_handler == SIG_DFL);
    for (int number = 1; number < SIGSYS; number++)
        (void)signal(number, SIG_DFL);
    spin_after();
}

static void counts_threads(void)
{
    struct stat tasks;
    stat("/proc/self/task", &tasks);
    printf("links: %d\n", (int)tasks.st_nlink);
}

static void allocates(void)
{
    spin_in_malloc();
}

static __attribute__((noinline)) void sleeps(void)
{
    print_result("nanosleep", nanosleep(&(struct timespec){1, 0}, NULL));
    (void)fflush(stdout);
}

#define SCENARIO(name)                                                                             \
    {                                                                                              \
#name, name                                                                                \
    }

int main(int count, char **arguments)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } scenarios[] = {
        SCENARIO(after),           SCENARIO(executes),         SCENARIO(forks),
        SCENARIO(spawns),          SCENARIO(crashes),          SCENARIO(closes_descriptors),
        SCENARIO(unshares),        SCENARIO(changes_user),     SCENARIO(filters_calls),
        SCENARIO(leaves_a_thread), SCENARIO(looks_at_signals), SCENARIO(resets_signals),
        SCENARIO(counts_threads),  SCENARIO(allocates),        SCENARIO(has_short_threads),
        SCENARIO(blocks_signals),  SCENARIO(has_rust_names),   SCENARIO(sleeps)};
    program = arguments[0];
    const char *spin = getenv("SPIN");
    spin_milliseconds = spin ? strtol(spin, NULL, 10) : 300;
    (void)setvbuf(stdout, NULL, _IONBF, 0);
    for (size_t i = 0; count == 2 && i < sizeof scenarios / sizeof *scenarios; i++) {
        if (strcmp(arguments[1], scenarios[i].name) == 0) {
            scenarios[i].run();
            return STATUS;
        }
    }
    return EXIT_FAILURE;
}
