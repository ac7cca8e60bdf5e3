/* Ways in which programs use libunwind, apart from sampling. Usage: clients WAY COUNT
 *
 *   allocate  calls malloc below unregistered JIT code that keeps frame pointers, for heaptrack
 *   throw     unwinds to a handler as a language runtime does, and resumes there
 *   contexts  walks a parked fiber from the context that swapcontext saved
 *   visits    moves to a parked fiber's stack and takes a backtrace there, as Tarantool does
 *
 * It prints how many of the COUNT attempts had the right result. */
#define UNW_LOCAL_ONLY
#include "parked.h"
#include "tiny_jit.h"

#include <libunwind.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <ucontext.h>

#define KEPT __attribute__((noinline))
#define AFTER_CALL() __asm__ volatile("" ::: "memory")

enum { DEPTH = 12, METHOD_SIZE = 64, FIBER_STACK = 64 << 10, MOST_FRAMES = 64 };

static long right;
/* The return addresses of the frames that nest() has made, outermost first. */
static void *returns[DEPTH + 1];

/* NOLINTNEXTLINE(misc-no-recursion) */
KEPT static void nest(int depth, void (*innermost)(void))
{
    returns[depth] = __builtin_return_address(0);
    if (depth < DEPTH)
        nest(depth + 1, innermost);
    else
        innermost();
    AFTER_CALL();
}

KEPT static void allocate_once(void)
{
    void *volatile block = malloc(METHOD_SIZE);
    right += block != NULL;
    free(block);
}

static void allocate(long count)
{
    void *links[DEPTH + 1];
    char *code = mmap(NULL, (size_t)DEPTH * METHOD_SIZE, PROT_READ | PROT_WRITE | PROT_EXEC,
                      MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (code == MAP_FAILED)
        return;
    for (size_t i = 0; i < DEPTH; i++)
        tiny_emit(links[i] = code + i * METHOD_SIZE, 1 + (unsigned)i % 3);
    __builtin___clear_cache(code, code + (size_t)DEPTH * METHOD_SIZE);
    links[DEPTH] = allocate_once;
    while (count-- > 0)
        ((void (*)(void **))links[0])(links + 1);
}

/* Like an exception, this searches for the handler and then unwinds to it, and looks up each
 * frame's function in both phases. */
KEPT static void throw_once(void)
{
    unw_context_t context;
    unw_cursor_t cursor;
    unw_getcontext(&context);
    for (int phase = 0; phase < 2; phase++) {
        unw_proc_info_t info;
        unw_word_t pc = 0;
        unw_init_local(&cursor, &context);
        while (pc != (uintptr_t)returns[0]) {
            if (unw_step(&cursor) <= 0 || unw_get_proc_info(&cursor, &info) != 0)
                return;
            unw_get_reg(&cursor, UNW_REG_IP, &pc);
        }
    }
    right++;
    unw_resume(&cursor);
}

static void throw_many(long count)
{
    for (volatile long left = count; left > 0; left--)
        nest(0, throw_once);
}

static bool holds_nest(void *const *pcs, int depth)
{
    int found = 0;
    for (int i = 0; i < depth && found <= DEPTH; i++) /* libunwind 1.8 may give one byte less */
        found += (uintptr_t)returns[DEPTH - found] - (uintptr_t)pcs[i] <= 1;
    return found > DEPTH;
}

static ucontext_t first;
static ucontext_t fiber;
static void *parked_at;

static void park_by_context(void)
{
    swapcontext(&fiber, &first);
    AFTER_CALL();
}

static void resume_first(void)
{
    setcontext(&first);
}

static void park_by_hand(void)
{
    park(&parked_at, resume_first);
    AFTER_CALL();
}

static void (*way_to_park)(void);

static void run_fiber(void)
{
    nest(0, way_to_park);
    AFTER_CALL();
}

static void start_fiber(void (*how_to_park)(void))
{
    static ucontext_t start;
    getcontext(&start);
    start.uc_stack = (stack_t){.ss_sp = malloc(FIBER_STACK), .ss_size = FIBER_STACK};
    way_to_park = how_to_park;
    makecontext(&start, run_fiber, 0);
    swapcontext(&first, &start);
}

static void walk_contexts(long count)
{
    start_fiber(park_by_context);
    while (count-- > 0) {
        void *pcs[MOST_FRAMES];
        unw_cursor_t cursor;
        int depth = 0;
        unw_init_local(&cursor, (unw_context_t *)&fiber);
        do
            unw_get_reg(&cursor, UNW_REG_IP, (unw_word_t *)&pcs[depth]);
        while (++depth < MOST_FRAMES && unw_step(&cursor) > 0);
        right += holds_nest(pcs, depth);
    }
}

static void *take_backtrace(void *own_stack)
{
    void *pcs[MOST_FRAMES];
    right += holds_nest(pcs, unw_backtrace(pcs, MOST_FRAMES));
    return own_stack;
}

static void visit_many(long count)
{
    start_fiber(park_by_hand);
    while (count-- > 0)
        visit(parked_at, take_backtrace);
}

int main(int count, char **arguments)
{
    static const struct {
        const char *name;
        void (*run)(long count);
    } ways[] = {{"allocate", allocate},
                {"throw", throw_many},
                {"contexts", walk_contexts},
                {"visits", visit_many}};
    for (size_t i = 0; count == 3 && i < sizeof ways / sizeof *ways; i++) {
        if (strcmp(arguments[1], ways[i].name) == 0) {
            ways[i].run(strtol(arguments[2], NULL, 0));
            return printf("%ld\n", right) < 0;
        }
    }
    return 2;
}
