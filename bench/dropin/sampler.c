/* A preloaded profiler that knows only libunwind's interface, so that it runs with either library.
 * For each sample it writes four words to the file that SAMPLES names: the walk's nanoseconds, its
 * depth, its last address, and whether that address is where a thread starts. */
#define UNW_LOCAL_ONLY
#include <fcntl.h>
#include <libunwind.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <sys/time.h>
#include <time.h>
#include <unistd.h>

enum { DEEPEST = 512, LONGEST_ENTRY = 64, START_MICROSECONDS = 400000, PERIOD_MICROSECONDS = 4000 };
enum { LEAST_CPU_MICROSECONDS = 50000 };

static int output;
static uint64_t thread_root;
static uint64_t program_entry;

static uint64_t nanoseconds(void)
{
    struct timespec time;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return (uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec;
}

static uint64_t walk(unw_cursor_t *cursor, uint64_t *depth)
{
    unw_word_t last = 0;
    unw_word_t pc;
    do
        last = unw_get_reg(cursor, UNW_REG_IP, &pc) == 0 && pc ? pc : last;
    while (++*depth < DEEPEST && unw_step(cursor) > 0);
    return last;
}

static void sample(int number, siginfo_t *info, void *context)
{
    uint64_t words[4] = {nanoseconds()};
    unw_cursor_t cursor;
    (void)number;
    (void)info;
    if (unw_init_local2(&cursor, context, UNW_INIT_SIGNAL_FRAME) == 0)
        words[2] = walk(&cursor, &words[1]);
    words[0] = nanoseconds() - words[0];
    words[3] = words[2] == thread_root || words[2] - program_entry < LONGEST_ENTRY;
    if (write(output, words, sizeof words) != sizeof words)
        abort();
}

/* The handler is installed late, because runtimes such as Go's install their own at start-up. A
 * runtime's idle helper processes are left alone, since they may not expect a signal. */
static void *start_later(void *unused)
{
    unw_context_t context;
    unw_cursor_t cursor;
    uint64_t depth = 0;
    unw_getcontext(&context);
    unw_init_local(&cursor, &context);
    thread_root = walk(&cursor, &depth);
    do
        usleep(START_MICROSECONDS);
    while (clock() < LEAST_CPU_MICROSECONDS);
    const struct sigaction action = {.sa_sigaction = sample,
                                     .sa_flags = SA_SIGINFO | SA_RESTART | SA_ONSTACK};
    sigaction(SIGPROF, &action, NULL);
    setitimer(ITIMER_PROF, &(struct itimerval){{0, PERIOD_MICROSECONDS}, {0, 1}}, NULL);
    return unused;
}

__attribute__((constructor)) static void start(void)
{
    pthread_t thread;
    const char *path = getenv("SAMPLES");
    program_entry = getauxval(AT_ENTRY);
    output = path ? open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600) : -1;
    if (output >= 0)
        pthread_create(&thread, NULL, start_later, NULL);
}
