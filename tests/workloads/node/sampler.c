/* A Node.js addon that samples its own thread. It uses only libunwind's API, as another profiler
 * would. start(cells) takes the workload's Int32Array, and finish() prints a line for each
 * sample. */
#define UNW_LOCAL_ONLY
#include "frame_pointers.h"

#include <libunwind.h>
#include <signal.h>
#include <stdio.h>
#include <sys/auxv.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum { DEEPEST = 128, MOST_SAMPLES = 8000, PERIOD_NANOSECONDS = 1000000, LONGEST_NAME = 64 };
enum { CURRENT_NODE, WANTED };

/* These are the few Node-API functions that the addon needs. Their types are opaque pointers. */
typedef void *callback(void *environment, void *call);
int napi_create_function(void *environment, const char *name, size_t length, callback *function,
                         void *data, void **result);
int napi_set_named_property(void *environment, void *object, const char *name, void *value);
int napi_get_cb_info(void *environment, void *call, size_t *count, void **arguments, void **self,
                     void **data);
int napi_get_typedarray_info(void *environment, void *array, int *type, size_t *length, void **data,
                             void **buffer, size_t *offset);

static struct sample {
    int marker;
    int depths[2];
    void *pcs[2][DEEPEST]; /* from libunwind, and from frame pointers */
} samples[MOST_SAMPLES];

static int count;
static volatile int *cells;
static timer_t timer;
extern void *__libc_stack_end; // NOLINT(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)

static void start_timer(void)
{
    timer_settime(timer, 0, &(struct itimerspec){.it_value.tv_nsec = PERIOD_NANOSECONDS}, NULL);
}

static void on_sample(int number, siginfo_t *info, void *context)
{
    (void)number;
    (void)info;
    struct sample *sample = &samples[count++];
    sample->marker = cells[CURRENT_NODE];
    sample->depths[0] = unw_backtrace2(sample->pcs[0], DEEPEST, context, UNW_INIT_SIGNAL_FRAME);
    sample->depths[1] =
        frame_pointer_walk(context, (uintptr_t)__libc_stack_end, sample->pcs[1], DEEPEST);
    cells[WANTED] = count < MOST_SAMPLES ? cells[WANTED] - 1 : 0;
    if (cells[WANTED] > 0)
        start_timer();
}

/* V8 keeps its jitdump in a large stdio buffer, so the workload calls this to write it out. */
static void *flush(void *environment, void *call)
{
    (void)environment;
    (void)call;
    (void)fflush(NULL);
    return NULL;
}

static void *start(void *environment, void *call)
{
    void *array;
    napi_get_cb_info(environment, call, &(size_t){1}, &array, NULL, NULL);
    napi_get_typedarray_info(environment, array, NULL, NULL, (void **)&cells, NULL, NULL);
    struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SIGPROF};
    event.sigev_notify_thread_id = (pid_t)syscall(SYS_gettid);
    sigaction(SIGPROF,
              &(struct sigaction){.sa_sigaction = on_sample, .sa_flags = SA_SIGINFO | SA_RESTART},
              NULL);
    timer_create(CLOCK_MONOTONIC, &event, &timer);
    start_timer();
    return NULL;
}

/* Prints each sample: the marker, the drop-in's name for the innermost frame if that is JIT code,
 * and the two stacks. */
static void *finish(void *environment, void *call)
{
    for (const struct sample *sample = samples; sample < samples + count; sample++) {
        char name[LONGEST_NAME] = "";
        unw_proc_info_t procedure;
        unw_word_t pc = (uintptr_t)sample->pcs[0][0];
        if (unw_get_proc_info_by_ip(unw_local_addr_space, pc, &procedure, NULL) == 0 &&
            procedure.format == UNW_INFO_FORMAT_DYNAMIC)
            unw_get_proc_name_by_ip(unw_local_addr_space, pc, name, sizeof name, NULL, NULL);
        printf("%d|%s", sample->marker, name);
        for (int walker = 0; walker < 2; walker++) {
            for (int i = 0; i < sample->depths[walker]; i++)
                printf("%c%lx", i ? ' ' : '|', (uintptr_t)sample->pcs[walker][i]);
        }
        printf("\n");
    }
    printf("entry %lx\n", getauxval(AT_ENTRY));
    return flush(environment, call);
}

__attribute__((visibility("default"))) void *napi_register_module_v1(void *environment,
                                                                     void *exports)
{
    const char *const names[] = {"start", "flush", "finish"};
    callback *const functions[] = {start, flush, finish};
    for (int i = 0; i < 3; i++) {
        void *function;
        napi_create_function(environment, names[i], SIZE_MAX, functions[i], NULL, &function);
        napi_set_named_property(environment, exports, names[i], function);
    }
    return exports;
}
