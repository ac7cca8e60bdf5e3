/* Hazards of fork. A child has only the thread that forked, so it must not need a lock that another
 * thread held at that moment. */
#define UNW_LOCAL_ONLY
#include "hazards.h"
#include "tiny_jit.h"

#include <libunwind.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum { TRIALS = 300, HEAD_START_STEP = 100, SUCCESS = 7 };

static atomic_bool has_started;
static atomic_bool should_stop;
static int head_start; /* how many loop iterations the other thread runs before the fork */
static char *methods;

void run_in_child(void (*body)(void))
{
    int status;
    pid_t child = fork();
    if (child == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL); /* a hung child has all other signals blocked */
        body();
        _exit(SUCCESS);
    }
    REQUIRE(waitpid(child, &status, 0) == child && WEXITSTATUS(status) == SUCCESS);
}

static void *repeat(void *body)
{
    for (has_started = true; !should_stop;)
        ((void (*)(void))body)();
    return NULL;
}

static void fork_beside(void (*other_thread)(void), void (*child)(void), int times)
{
    pthread_t thread;
    REQUIRE(pthread_create(&thread, NULL, repeat, (void *)other_thread) == 0);
    while (!has_started)
        continue;
    for (volatile int i = 0; i < head_start; i++)
        continue;
    for (int i = 0; i < times; i++)
        run_in_child(child);
    should_stop = true;
    pthread_join(thread, NULL);
}

static void start_a_walk(void)
{
    unw_context_t context;
    unw_cursor_t cursor;
    unw_getcontext(&context);
    REQUIRE(unw_init_local(&cursor, &context) == 0);
}

static void fork_beside_a_walk(void)
{
    fork_beside(start_a_walk, start_a_walk, 1);
}

/* Forks while another thread makes a process's first walk. This process itself never walks, so
 * every trial, in its own child, has a first walk. */
void fork_in_first_walk(void)
{
    for (int i = 0; i < TRIALS; i++, head_start += HEAD_START_STEP)
        run_in_child(fork_beside_a_walk);
}

static void register_and_cancel(const char *method)
{
    uintptr_t start = (uintptr_t)method;
    unw_dyn_info_t entry = {
        .start_ip = start, .end_ip = start + TINY_CODE_SIZE, .format = UNW_INFO_FORMAT_DYNAMIC};
    unw_proc_info_t found;
    _U_dyn_register(&entry);
    REQUIRE(unw_get_proc_info_by_ip(unw_local_addr_space, start, &found, NULL) == 0);
    _U_dyn_cancel(&entry);
}

static void register_first(void)
{
    register_and_cancel(methods);
}

static void register_second(void)
{
    register_and_cancel(methods + METHOD_SPACING);
}

void fork_in_registration(void)
{
    methods = emit_methods(2);
    fork_beside(register_first, register_second, TRIALS);
}
