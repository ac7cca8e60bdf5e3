/* Usage: longest CODE UNWINDER
 * Walks a stack that is designed to be slow to unwind, many times, and prints the longest walk's
 * time as JSON. CODE is one of:
 *   plain, branches, rare, jumps  100 unregistered methods with that filler; see long_method.h
 *   deep                          2,000 C frames that have never been walked
 *   fiber                         the same, on a fiber's stack */
#include "common.h"
#include "links.h"
#include "load_unwinder.h"
#include "long_method.h"

#include <sys/mman.h>
#include <unistd.h>

enum {
    METHODS = 100,
    UNITS = 16384,
    DEEP = 2000,
    DEEPEST = 2048,
    WALKS = 200,
    FIBER_STACK = 1 << 20
};

static const struct unwinder *walker;
static void *stack[DEEPEST];

static int64_t cpu_time(void)
{
    struct timespec time;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return time.tv_sec * 1000000000 + time.tv_nsec;
}

static void leaf(void *const *rest)
{
    static void *pcs[DEEPEST];
    int64_t longest = 0;
    int count = 0;
    (void)rest;
    for (int i = 0; i < WALKS; i++) {
        int64_t start = cpu_time();
        count = walker->walk(NULL, pcs, DEEPEST);
        int64_t taken = cpu_time() - start;
        longest = taken > longest ? taken : longest;
    }
    printf("{\"name\": \"%s\", \"longest\": %ld, \"frames\": %d}\n", walker->name, longest, count);
    (void)fflush(stdout);
    _exit(EXIT_SUCCESS);
}

static void descend(void)
{
    ((link_function *)stack[0])(stack + 1);
}

static size_t stack_long_methods(enum filling filling)
{
    char *heap = mmap(NULL, METHODS * long_method_size(UNITS), PROT_READ | PROT_WRITE | PROT_EXEC,
                      MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (heap == MAP_FAILED)
        abort();
    /* Each method is longer than the one that it calls, so that a walk meets methods on both sides
     * of every limit on size. */
    for (size_t i = 0; i < METHODS; i++) {
        stack[i] = heap + i * long_method_size(UNITS);
        long_method_emit(stack[i], filling, UNITS - UNITS / METHODS * i);
    }
    return METHODS;
}

int main(int count, char **arguments)
{
    static const char *const fillings[FILLINGS] = {"plain", "branches", "rare", "jumps"};
    static char fiber_stack[FIBER_STACK];
    static ucontext_t fiber;
    size_t depth = 0;
    if (count != 3)
        return EXIT_FAILURE;
    for (enum filling filling = 0; filling < FILLINGS; filling++) {
        if (strcmp(arguments[1], fillings[filling]) == 0)
            depth = stack_long_methods(filling);
    }
    for (bool is_native = depth == 0; is_native && depth < DEEP; depth++)
        stack[depth] = (void *)framed_links[depth];
    stack[depth] = (void *)leaf;
    walker = load_unwinder(arguments[2]);
    if (walker->prepare)
        walker->prepare((uintptr_t)__builtin_frame_address(0));
    if (strcmp(arguments[1], "fiber") != 0)
        descend();
    getcontext(&fiber);
    fiber.uc_stack = (stack_t){.ss_sp = fiber_stack, .ss_size = sizeof fiber_stack};
    makecontext(&fiber, descend, 0);
    setcontext(&fiber);
    return EXIT_FAILURE;
}
