/* The program that runs the benchmark's own native workloads under the observer.
 *
 *   native LIBRARY...      steps through each build of shapes.c
 *   native --jit           steps through handwritten.S, first unregistered and then registered
 *   native --libc LIBRARY  steps through blocking calls, the allocator, and loading a library
 *   native --corrupt       steps through JIT code that is registered with a false rule */
#include "observer.h"
#include "tiny_jit.h"

#include <dlfcn.h>
#include <math.h>
#include <poll.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <time.h>

enum { SPACING = 64, HEAP_SIZE = 4096 };

static char **libraries;
static void (*shapes)(void);

static int run_library(int number, int is_stepped)
{
    if (is_stepped)
        shapes();
    else
        *(void **)&shapes = dlsym(dlopen(libraries[number], RTLD_LAZY | RTLD_LOCAL), "shapes");
    return 1;
}

static void nothing(void *const *rest)
{
    (void)rest;
}

static char *map_heap(void)
{
    return mmap(NULL, HEAP_SIZE, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS,
                -1, 0);
}

/* Generates two methods, and registers the inner one with false unwind data. On x86-64 that data
 * skips the outer method's frame. On ARM64 it says that there is no frame. */
static char *compile_corrupt(void)
{
    char *heap = map_heap();
    struct tiny_info info;
    struct jitunwind_method method = tiny_describe(heap + SPACING, 3, &info);
    if (method.format == JITUNWIND_ARM64_XDATA)
        memset(info.bytes + 4, 0xe4, 4);
    tiny_emit(heap, 1);
    tiny_emit(heap + SPACING, 1);
    __builtin___clear_cache(heap, heap + HEAP_SIZE);
    if (jitunwind_register(&method) != 0)
        abort();
    return heap;
}

static int run_corrupt(int number, int is_stepped)
{
    static char *heap;
    (void)number;
    if (heap && is_stepped)
        ((void (*)(void *const *))heap)((void *const[]){heap + SPACING, (void *)nothing});
    else
        heap = compile_corrupt();
    return 1;
}

static int run_handwritten(int is_registered, int is_stepped)
{
    enum { NO_RECORD, EARLY_RETURN, STUB, LEAF, COUNT };
    extern const char handwritten[];
    static char *at[COUNT];
    if (is_stepped) {
        void (*first)(void *const *, double) = (void (*)(void *const *, double))at[NO_RECORD];
        first((void *const[]){at[EARLY_RETURN], at[NO_RECORD], at[LEAF]}, 0);
        first((void *const[]){at[EARLY_RETURN], (void *)cos}, 0.5);
        first((void *const[]){at[STUB], (void *)exp}, 0.5);
        __asm__ volatile(""); /* no tail call */
        return 1;
    }
    char *heap = memcpy(map_heap(), handwritten, (size_t)COUNT * SPACING);
    __builtin___clear_cache(heap, heap + HEAP_SIZE);
    for (ptrdiff_t i = 0; i < COUNT; i++) {
        at[i] = heap + i * SPACING;
        const struct jitunwind_method method = {
            .struct_size = sizeof method, .code = at[i], .code_size = SPACING};
        if (is_registered && jitunwind_register(&method) != 0)
            abort();
    }
    return 1;
}

static int run_libc(int number, int is_stepped)
{
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    static pthread_cond_t condition = PTHREAD_COND_INITIALIZER;
    const struct timespec soon = {.tv_nsec = 1};
    if (is_stepped && number == 0) {
        void *volatile block = malloc(HEAP_SIZE);
        free(block);
        nanosleep(&soon, NULL);
        poll(NULL, 0, 1);
        pthread_mutex_lock(&mutex);
        pthread_cond_timedwait(&condition, &mutex, &soon);
        pthread_mutex_unlock(&mutex);
    } else if (is_stepped) {
        *(void **)&shapes = dlsym(dlopen(libraries[1], RTLD_NOW), "shapes");
    }
    return LONGEST_SCENARIO;
}

int main(int count, char **arguments)
{
    libraries = arguments + 1;
    if (count == 2 && strcmp(arguments[1], "--corrupt") == 0)
        observer_run(run_corrupt, 1);
    else if (count == 2 && strcmp(arguments[1], "--jit") == 0)
        observer_run(run_handwritten, 2);
    else if (count == 3 && strcmp(arguments[1], "--libc") == 0)
        observer_run(run_libc, 2);
    else
        observer_run(run_library, count - 1);
    return EXIT_SUCCESS;
}
