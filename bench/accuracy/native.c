/* Usage: native LIBRARY...   steps through each build of shapes.c
 *        native --corrupt    steps through JIT code that is registered with a false rule */
#include "observer.h"
#include "tiny_jit.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <sys/mman.h>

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

/* The inner method's rule skips the outer one on x64. On ARM64 it denies that there is a frame. */
static char *compile_corrupt(void)
{
    char *heap = mmap(NULL, HEAP_SIZE, PROT_READ | PROT_WRITE | PROT_EXEC,
                      MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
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

int main(int count, char **arguments)
{
    libraries = arguments + 1;
    observer_run(count == 2 && strcmp(arguments[1], "--corrupt") == 0 ? run_corrupt : run_library,
                 count - 1);
    return EXIT_SUCCESS;
}
