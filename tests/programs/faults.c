/* Injects faults into a test build of the agent, by wrapping functions that the agent calls.
 * Environment variables select the faults:
 *   FAULT_ALLOCATION=N  the first allocation on the Nth distinct call path fails
 *   FAULT_LASTS=1       every later allocation fails too
 *   FAULT_STALL=N       the worker takes no samples until the process has used N CPU seconds
 *   FAULT_INTERRUPT=1   each walk for an event is repeated until a CPU sample interrupts it
 *   FAULT_LAYOUT=N      the fields of the runtime's code headers seem to have moved by N bytes */
#include <jitunwind.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

enum { PATH_DEPTH = 7, MOST_PATHS = 4096 };

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's names
extern const char __ehdr_start[] __attribute__((visibility("hidden")));
extern const char _etext[] __attribute__((visibility("hidden")));
void *__real_malloc(size_t size);
void *__real_calloc(size_t count, size_t size);
void *__real_realloc(void *block, size_t size);
void __real_queue_drain(void *queue, void *take, void *argument);
bool __real_peek_process(uint64_t address, void *buffer, size_t size);
int __real_jitunwind_capture(const struct jitunwind_walk_options *options,
                             struct jitunwind_stack *stack);

static long setting(const char *name)
{
    const char *value = getenv(name);
    return value ? strtol(value, NULL, 10) : 0;
}

static __attribute__((noinline)) bool should_fail(void)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static uintptr_t paths[MOST_PATHS];
    static long count;
    void *pcs[PATH_DEPTH];
    uintptr_t path = 0;
    int depth = jitunwind_backtrace(NULL, pcs, PATH_DEPTH);
    for (int i = 0; i < depth && (char *)pcs[i] > __ehdr_start && (char *)pcs[i] < _etext; i++)
        path = path * 1000003 + (uintptr_t)pcs[i];
    long wanted = setting("FAULT_ALLOCATION");
    long index = 0;
    pthread_mutex_lock(&lock);
    while (index < count && paths[index] != path)
        index++;
    bool is_new = index == count && count < MOST_PATHS;
    if (is_new)
        paths[count++] = path;
    bool fails = wanted && (setting("FAULT_LASTS") ? count >= wanted : is_new && count == wanted);
    if (is_new && count == wanted)
        (void)dprintf(STDOUT_FILENO, "an allocation failed\n");
    pthread_mutex_unlock(&lock);
    return fails;
}

void *__wrap_malloc(size_t size)
{
    return should_fail() ? NULL : __real_malloc(size);
}

void *__wrap_calloc(size_t count, size_t size)
{
    return should_fail() ? NULL : __real_calloc(count, size);
}

void *__wrap_realloc(void *block, size_t size)
{
    return should_fail() ? NULL : __real_realloc(block, size);
}

void __wrap_queue_drain(void *queue, void *take, void *argument)
{
    while (clock() / CLOCKS_PER_SEC < setting("FAULT_STALL"))
        usleep(10000);
    __real_queue_drain(queue, take, argument);
}

static __thread __attribute__((tls_model("initial-exec"))) volatile bool is_walking, was_sampled;

/* An event's walk is repeated until a CPU sample lands in it. */
int __wrap_jitunwind_capture(const struct jitunwind_walk_options *options,
                             struct jitunwind_stack *stack)
{
    if (options->ucontext && is_walking)
        was_sampled = true;
    if (options->ucontext || options->registers || !setting("FAULT_INTERRUPT"))
        return __real_jitunwind_capture(options, stack);
    int end;
    clock_t start = clock(); /* a new thread may have no timer yet */
    was_sampled = false;
    do {
        is_walking = true;
        end = __real_jitunwind_capture(options, stack);
        is_walking = false;
    } while (!was_sampled && clock() - start < CLOCKS_PER_SEC / 10);
    if (was_sampled)
        (void)dprintf(STDOUT_FILENO, "a walk was sampled\n");
    return end;
}

/* The agent finds a code header through a pointer. That is its only read of exactly one word, so
 * the size identifies it. */
bool __wrap_peek_process(uint64_t address, void *buffer, size_t size)
{
    /* Only a method's code header is read in these sizes: with an ARM64 entry, or an x64 one. */
    bool is_code_header = size == 44 || size == 48;
    return __real_peek_process(address + (is_code_header ? (uint64_t)setting("FAULT_LAYOUT") : 0),
                               buffer, size);
}
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
