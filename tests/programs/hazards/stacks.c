/* Hazards of unusual stacks: guard pages, fibers, reused addresses, and little room for the walk
 * itself. */
#define UNW_LOCAL_ONLY
#include "hazards.h"
#include "machine.h"
#include "tiny_jit.h"

#include <dlfcn.h>
#include <libunwind.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

enum { LARGE_STACK = 1 << 20, SMALL_STACK = 1 << 18, PAINT = 0xa5 };

static char *method;
static size_t page;

/* Maps a stack with an unreadable page on either side, and returns its lowest address. */
static char *map_stack(size_t size)
{
    page = (size_t)sysconf(_SC_PAGESIZE);
    char *mapping = mmap(NULL, size + 2 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    REQUIRE(mprotect(mapping + page, size, PROT_READ | PROT_WRITE) == 0);
    return mapping + page;
}

/* Walks from made-up contexts whose frames lie just inside and just outside the edge of a stack. No
 * walk may fault. */
static void walk_frames_around(const char *edge)
{
    for (ptrdiff_t offset = -96; offset <= 96; offset += 8) {
        ucontext_t context = {0};
        unw_cursor_t cursor;
        unw_word_t value;
        void *pcs[DEEPEST];
        CONTEXT_PC(&context) = (__typeof__(CONTEXT_PC(&context)))(method + TINY_RETURN_OFFSET);
        CONTEXT_SP(&context) = CONTEXT_FP(&context) =
            (__typeof__(CONTEXT_SP(&context)))(edge + offset);
        for (int flag = 0; flag <= UNW_INIT_SIGNAL_FRAME; flag++) {
            REQUIRE(unw_backtrace2(pcs, DEEPEST, (unw_context_t *)&context, flag) >= 1);
            unw_init_local2(&cursor, (unw_context_t *)&context, flag);
            while (unw_step(&cursor) > 0) {
                for (int number = 0; number < 31; number++)
                    unw_get_reg(&cursor, number, &value);
                unw_is_signal_frame(&cursor);
            }
        }
    }
}

struct bounds {
    char *low;
    char *high;
    char *former_low;
};

static NOINLINE void *probe_edges(void *argument)
{
    const struct bounds *stack = argument;
    REQUIRE(walks_are_complete(NULL));
    walk_frames_around(stack->former_low + page);
    walk_frames_around(stack->low);
    walk_frames_around(stack->high);
    REQUIRE(walks_are_complete(NULL));
    return NULL;
}

static void run_on(struct bounds stack)
{
    pthread_attr_t attributes;
    pthread_t thread;
    pthread_attr_init(&attributes);
    pthread_attr_setstack(&attributes, stack.low, (size_t)(stack.high - stack.low));
    REQUIRE(pthread_create(&thread, &attributes, probe_edges, &stack) == 0);
    pthread_join(thread, NULL);
}

/* The second thread has a smaller stack, whose top is where the first thread's was. Its walks must
 * not use the first thread's bounds. */
void guard_pages(void)
{
    char *low = map_stack(LARGE_STACK);
    register_method(method = emit_methods(1));
    run_on((struct bounds){low, low + LARGE_STACK, low});
    REQUIRE(mprotect(low, LARGE_STACK - SMALL_STACK, PROT_NONE) == 0);
    run_on((struct bounds){low + LARGE_STACK - SMALL_STACK, low + LARGE_STACK, low});
    printf("pages of %zu\n", page);
}

void run_on_fiber(void (*function)(void), char *top);

/* Starts a fiber as fiber libraries do, leaving no link to the original stack that an unwinder
 * could follow. */
__asm__(".text\n"
        "run_on_fiber:\n"
        ".cfi_startproc\n"
#ifdef __aarch64__
        ".cfi_undefined x30\n"
        "mov x2, sp\n mov sp, x1\n stp x2, x30, [sp, #-16]!\n blr x0\n"
        "ldp x2, x30, [sp]\n mov sp, x2\n ret\n"
#else
        ".cfi_undefined %rip\n"
        "xchg %rsp, %rsi\n push %rsi\n push %rsi\n call *%rdi\n pop %rsp\n ret\n"
#endif
        ".cfi_endproc\n");

static NOINLINE void check_fiber(void *const *rest)
{
    void *pcs[DEEPEST];
    (void)rest;
    REQUIRE(walks_are_complete(NULL) && jitunwind_backtrace(NULL, pcs, DEEPEST) == 4);
    REQUIRE(pcs[1] == method + TINY_RETURN_OFFSET);
}

static void fiber_main(void)
{
    ((link_function *)method)((void *const[]){(void *)check_fiber});
    NO_TAIL_CALL();
}

static void run_and_free_a_fiber(void)
{
    char *low = map_stack(SMALL_STACK);
    run_on_fiber(fiber_main, low + SMALL_STACK);
    munmap(low - page, SMALL_STACK + 2 * page);
    walk_frames_around(low + SMALL_STACK - page);
}

enum { FIBER_DEPTH = 1000 };

static NOINLINE void descend(int levels) /* NOLINT(misc-no-recursion) */
{
    static void *pcs[2 * FIBER_DEPTH];
    if (levels > 1)
        descend(levels - 1);
    else
        REQUIRE(jitunwind_backtrace(NULL, pcs, 2 * FIBER_DEPTH) == FIBER_DEPTH + 2);
    NO_TAIL_CALL();
}

static void deep_fiber_main(void)
{
    static volatile int levels = FIBER_DEPTH;
    descend(levels);
    NO_TAIL_CALL();
}

/* A deep fiber's stack must be walked completely. Other fibers' stacks are then freed while the
 * thread that ran them lives on. */
void fibers(void)
{
    run_on_fiber(deep_fiber_main, map_stack(SMALL_STACK) + SMALL_STACK);
    register_method(method = emit_methods(1));
    run_sampled((void (*const[])(void)){run_and_free_a_fiber, NULL});
}

static char *volatile handler_frame;
static int (*volatile walker)(void *context);

static int ignore_frame(void *unused, const struct jitunwind_frame *frame)
{
    (void)unused;
    (void)frame;
    return 0;
}

static int by_backtrace(void *context)
{
    static void *pcs[DEEPEST];
    return jitunwind_backtrace(context, pcs, DEEPEST) > 3;
}

static int by_capture(void *context)
{
    static uint64_t pcs[DEEPEST];
    static uint8_t flags[DEEPEST];
    static struct jitunwind_stack stack = {sizeof stack, pcs, flags, DEEPEST, 0};
    static struct jitunwind_walk_options options = {.struct_size = sizeof options};
    options.ucontext = context;
    return jitunwind_capture(&options, &stack) == JITUNWIND_END_COMPLETE;
}

static int by_walk(void *context)
{
    static struct jitunwind_walk_options options = {.struct_size = sizeof options,
                                                    .on_frame = ignore_frame};
    options.ucontext = context;
    return jitunwind_walk(&options) == JITUNWIND_END_COMPLETE;
}

static int by_steps(void *context)
{
    static unw_cursor_t cursor;
    int result;
    unw_init_local2(&cursor, context, UNW_INIT_SIGNAL_FRAME);
    while ((result = unw_step(&cursor)) > 0)
        continue;
    return result == 0;
}

static void on_signal(int number, siginfo_t *info, void *context)
{
    (void)number;
    (void)info;
    handler_frame = __builtin_frame_address(0);
    REQUIRE(walker(context));
}

static void interrupt_self(void *const *rest)
{
    (void)rest;
    REQUIRE(raise(SIGUSR1) == 0);
}

static void interrupt_in_library(void *const *rest)
{
    ((void (*)(link_function *))rest[0])(interrupt_self);
    NO_TAIL_CALL();
}

/* Measures how much of its caller's stack a walk uses. A walk needs the most when it analyses a new
 * method, and when it checks a library that has no build ID. */
void stack_budget(void)
{
    int (*const walkers[])(void *) = {by_backtrace, by_capture, by_walk, by_steps};
    const char *const names[] = {"jitunwind_backtrace", "jitunwind_capture", "jitunwind_walk",
                                 "unw_step"};
    void *plugin = dlsym(dlopen(beside_program("plugin-600-no-id.so"), RTLD_NOW), "plugin");
    char *low = map_stack(SMALL_STACK);
    sigaltstack(&(stack_t){.ss_sp = low, .ss_size = SMALL_STACK}, NULL);
    sigaction(SIGUSR1,
              &(struct sigaction){.sa_sigaction = on_signal, .sa_flags = SA_SIGINFO | SA_ONSTACK},
              NULL);
    for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
        const char *deepest = memset(low, PAINT, SMALL_STACK);
        walker = walkers[i];
        for (int round = 0; round < 2; round++)
            ((link_function *)emit_methods(1))(
                (void *const[]){(void *)interrupt_in_library, plugin});
        while (*deepest == (char)PAINT)
            deepest++;
        printf("%s takes %td bytes\n", names[i], handler_frame - deepest);
    }
}
