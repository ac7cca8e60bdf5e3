/* Walks through real JIT code. The compiler's own return addresses are the truth. */
#define UNW_LOCAL_ONLY
#include "../../bench/speed/common.h"
#include "machine.h"
#include "tiny_jit.h"

#include <criterion/criterion.h>
#include <dlfcn.h>
#include <errno.h>
#include <libunwind.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#define NOINLINE __attribute__((noinline))
#define NO_TAIL_CALL() __asm__ volatile("")

enum { DEEPEST = 64, METHODS = 3, SPACING = 64, HEAP_SIZE = 65536 };

typedef void link_function(void *const *rest);

struct walk {
    int end;
    int depth;
    struct jitunwind_frame frames[DEEPEST];
};

static char *heap;
static void *below_jit;
static struct walk walked;

static void *method(int index)
{
    return heap + (ptrdiff_t)index * SPACING;
}

static void compile(int index, unsigned locals, bool with_info)
{
    struct tiny_info info;
    struct jitunwind_method described = tiny_describe(method(index), locals, &info);
    described.cookie = 100 + (uint64_t)index;
    if (!with_info)
        described.format = JITUNWIND_ANALYZE;
    tiny_emit(method(index), locals);
    __builtin___clear_cache(heap, heap + HEAP_SIZE);
    cr_assert_eq(jitunwind_register(&described), 0);
}

static void set_up(void)
{
    heap = mmap(NULL, HEAP_SIZE, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS,
                -1, 0);
    cr_assert_neq(heap, MAP_FAILED);
    for (int index = 0; index < METHODS; index++)
        compile(index, 1 + (unsigned)index, index != 1);
}

TestSuite(walk, .init = set_up, .timeout = 120);

static NOINLINE void through_jit(link_function *leaf)
{
    void *const rest[] = {method(1), method(2), (void *)leaf};
    below_jit = __builtin_return_address(0);
    ((link_function *)method(0))(rest);
    NO_TAIL_CALL();
}

static int keep(void *argument, const struct jitunwind_frame *frame)
{
    struct walk *walk = argument;
    walk->frames[walk->depth++] = *frame;
    return 0;
}

static inline __attribute__((always_inline)) void walk_with(struct jitunwind_walk_options options)
{
    options.struct_size = sizeof options;
    options.on_frame = keep;
    options.argument = &walked;
    options.max_frames = options.max_frames ? options.max_frames : DEEPEST;
    walked.depth = 0;
    walked.end = jitunwind_walk(&options);
}

/* The first address is left out: it is a different call for each walker. */
static void expect_same(void *const *pcs, int depth)
{
    cr_assert_eq(depth, walked.depth);
    for (int i = 1; i < depth; i++)
        cr_expect_eq((uintptr_t)pcs[i], walked.frames[i].pc, "frame %d", i);
}

static void expect_jit_frames(int first)
{
    cr_assert_eq(walked.end, JITUNWIND_END_COMPLETE, "%s", jitunwind_end_name(walked.end));
    for (int i = 0; i < METHODS; i++) {
        const struct jitunwind_frame *frame = &walked.frames[first + METHODS - 1 - i];
        cr_expect_eq(frame->pc, (uintptr_t)method(i) + TINY_RETURN_OFFSET);
        cr_expect(frame->function == (uintptr_t)method(i) && frame->cookie == 100U + (unsigned)i);
        cr_expect_eq(frame->source == JITUNWIND_SOURCE_ANALYSIS, i == 1);
        cr_expect_eq(frame->source == (enum jitunwind_source)TINY_FORMAT, i != 1);
        cr_expect_eq(frame->flags & ~(uint32_t)JITUNWIND_FRAME_REPAIRED,
                     JITUNWIND_FRAME_REGISTERED);
    }
    cr_expect_eq(walked.frames[first + METHODS + 1].pc, (uintptr_t)below_jit);
}

static inline __attribute__((always_inline)) void expect_same_capture(const ucontext_t *context,
                                                                      uint32_t capacity)
{
    uint64_t pcs[DEEPEST];
    uint8_t flags[DEEPEST + 1];
    struct jitunwind_stack stack = {sizeof stack, pcs, flags, capacity, 0};
    const struct jitunwind_walk_options options = {.struct_size = sizeof options,
                                                   .ucontext = context};
    memset(flags, UINT8_MAX, sizeof flags);
    int end = jitunwind_capture(context ? &options : NULL, &stack);
    bool is_cut = (int)capacity < walked.depth;
    cr_assert_eq(stack.depth, is_cut ? capacity : (uint32_t)walked.depth);
    if ((int)capacity != walked.depth || walked.end == JITUNWIND_END_COMPLETE)
        cr_expect_eq(end, is_cut ? JITUNWIND_END_TRUNCATED : walked.end);
    cr_expect_eq(flags[capacity], UINT8_MAX);
    for (uint32_t i = 1; i < stack.depth; i++)
        cr_expect(pcs[i] == walked.frames[i].pc && flags[i] == walked.frames[i].flags, "frame %u",
                  i);
}

static NOINLINE void walk_every_way(void *const *rest)
{
    void *pcs[DEEPEST];
    unw_context_t context;
    unw_cursor_t cursor;
    int depth = 0;
    int result;
    (void)rest;
    walk_with((struct jitunwind_walk_options){0});
    expect_same(pcs, jitunwind_backtrace(NULL, pcs, DEEPEST));
    expect_same(pcs, unw_backtrace(pcs, DEEPEST));
    unw_getcontext(&context);
    expect_same(pcs, unw_backtrace2(pcs, DEEPEST, &context, 0));
    unw_init_local(&cursor, &context);
    do
        unw_get_reg(&cursor, UNW_REG_IP, (unw_word_t *)&pcs[depth++]);
    while ((result = unw_step(&cursor)) > 0);
    cr_expect_eq(result == 0, walked.end == JITUNWIND_END_COMPLETE);
    expect_same(pcs, depth);
    for (int max = 0; max < depth; max++)
        cr_expect_eq(jitunwind_backtrace(NULL, pcs, max), max);
    for (uint32_t capacity = DEEPEST; capacity > 0; capacity--)
        expect_same_capture(NULL, capacity);
}

static uint64_t cache_misses(void)
{
    struct jitunwind_stats stats = {.struct_size = sizeof stats};
    cr_assert_eq(jitunwind_get_stats(&stats), 0);
    return stats.cache_misses;
}

Test(walk, every_walker_agrees_cold_and_warm)
{
    for (int round = 0; round < 2; round++) {
        through_jit(walk_every_way);
        expect_jit_frames(1);
    }
}

Test(walk, a_reused_address_gets_a_new_rule_and_others_stay_cached)
{
    uint64_t misses[3];
    for (volatile unsigned round = 0; round < 3; round++) {
        cr_assert_eq(jitunwind_unregister(method(2)), 0);
        compile(2, 7 - round, true);
        through_jit(walk_every_way);
        expect_jit_frames(1);
        misses[round] = cache_misses();
    }
    cr_expect_eq(misses[2] - misses[1], 1);
}

Test(walk, a_capture_refuses_what_it_cannot_fill)
{
    uint64_t pcs[1];
    struct jitunwind_stack stack = {sizeof stack, pcs, NULL, 1, 7};
    const struct jitunwind_walk_options with_callback = {.struct_size = sizeof with_callback,
                                                         .on_frame = keep};
    cr_expect_eq(jitunwind_capture(NULL, NULL), -EINVAL);
    cr_expect_eq(jitunwind_capture(&with_callback, &stack), -EINVAL);
    cr_expect_eq(jitunwind_capture(NULL, &(struct jitunwind_stack){sizeof stack, pcs, NULL, 0, 0}),
                 -EINVAL);
    cr_expect_eq(jitunwind_capture(NULL, &(struct jitunwind_stack){sizeof stack, NULL, NULL, 1, 0}),
                 -EINVAL);
    cr_expect_eq(jitunwind_capture(NULL, &(struct jitunwind_stack){0, pcs, NULL, 1, 0}), -EINVAL);
    cr_expect_eq(stack.depth, 7);
    cr_expect(jitunwind_capture(NULL, &stack) == JITUNWIND_END_TRUNCATED && stack.depth == 1);
}

Test(walk, the_function_at_an_address_is_found_without_a_walk)
{
    uint64_t start = 0;
    cr_expect(jitunwind_find_function((char *)method(2) + 8, &start) == 0 &&
              start == (uintptr_t)method(2));
    cr_expect(jitunwind_find_function((char *)through_jit + 8, &start) == 0 &&
              start == (uintptr_t)through_jit);
    cr_expect_eq(jitunwind_find_function(method(METHODS), &start), -ENOENT);
    cr_expect_eq(jitunwind_find_function(method(0), NULL), -EINVAL);
}

static int go_on(void *argument, const struct jitunwind_frame *frame)
{
    (void)argument;
    (void)frame;
    return 0;
}

static void walk_slowly(void *const *rest)
{
    (void)rest;
    jitunwind_walk(&(struct jitunwind_walk_options){
        .struct_size = sizeof(struct jitunwind_walk_options), .on_frame = go_on});
    NO_TAIL_CALL();
}

Test(walk, the_fast_walkers_can_come_after_the_general_one)
{
    uint64_t misses[3];
    through_jit(walk_slowly);
    for (volatile unsigned round = 0; round < 3; round++) {
        through_jit(walk_every_way);
        expect_jit_frames(1);
        misses[round] = cache_misses();
    }
    cr_expect_eq(misses[2], misses[1]);
}

static void on_inner_signal(int number)
{
    (void)number;
    walk_every_way(NULL);
    NO_TAIL_CALL();
}

static void on_outer_signal(int number)
{
    (void)number;
    cr_assert_eq(raise(SIGUSR2), 0);
}

static void raise_outer(void *const *rest)
{
    (void)rest;
    cr_assert_eq(raise(SIGUSR1), 0);
}

Test(walk, it_crosses_nested_signals_on_an_alternate_stack)
{
    static char alternate[1 << 18];
    sigaltstack(&(stack_t){.ss_sp = alternate, .ss_size = sizeof alternate}, NULL);
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = on_outer_signal, .sa_flags = SA_ONSTACK},
              NULL);
    sigaction(SIGUSR2, &(struct sigaction){.sa_handler = on_inner_signal}, NULL);
    through_jit(raise_outer);
    int signal_frames = 0;
    int first = 0;
    for (; first < walked.depth && !walked.frames[first].cookie; first++) {
        if (walked.frames[first].source == JITUNWIND_SOURCE_SIGNAL_FRAME) {
            signal_frames++;
            cr_expect(walked.frames[first + 1].flags & JITUNWIND_FRAME_EXACT_PC);
        }
    }
    cr_expect_eq(signal_frames, 2);
    expect_jit_frames(first);
}

static uint64_t hijacked;

static int repair(void *argument, struct jitunwind_return *address)
{
    if (address->slot != hijacked)
        return 0;
    address->value = *(uint64_t *)argument;
    return 1;
}

__attribute__((no_sanitize("address"))) static NOINLINE void hijack(void *const *rest)
{
    uint64_t original = (uintptr_t)method(0) + TINY_RETURN_OFFSET;
    walk_every_way(rest);
    uint64_t *slot = (uint64_t *)walked.frames[3].sp; /* in the second method's frame */
    while (*slot != original)
        slot++;
    hijacked = (uintptr_t)slot;
    *slot = (uintptr_t)method(METHODS + 1); /* where no call is */
    walk_every_way(rest);
    cr_expect(walked.end == JITUNWIND_END_BAD_RETURN && walked.depth == 4);

    cr_assert_eq(jitunwind_set_repair_hook(repair, &original), 0);
    cr_expect_eq(jitunwind_set_repair_hook(repair, NULL), -EBUSY);
    walk_every_way(rest);
    *slot = original;
}

Test(walk, a_swapped_return_address_ends_the_walk_or_is_repaired)
{
    through_jit(hijack);
    expect_jit_frames(2);
    cr_expect(walked.frames[4].flags & JITUNWIND_FRAME_REPAIRED);
}

static uint64_t stack_copy[512];
static uint64_t copied_from;

static int read_copy(void *argument, uint64_t address, uint64_t *value)
{
    (void)argument;
    if (address - copied_from >= sizeof stack_copy)
        return -1;
    *value = stack_copy[(address - copied_from) / sizeof *value];
    return 0;
}

__attribute__((no_sanitize("address"))) static NOINLINE void copy_stack(void *const *rest)
{
    (void)rest;
    walk_with((struct jitunwind_walk_options){0});
    copied_from = walked.frames[1].sp;
    for (uint64_t at = copied_from; at < walked.frames[METHODS + 1].sp; at += sizeof at)
        stack_copy[(at - copied_from) / sizeof at] = *(const volatile uint64_t *)at;
}

Test(walk, it_can_read_a_copy_of_the_stack_from_given_registers)
{
    bool is_arm64 = TINY_CODE_SIZE % 4 == 0;
    unsigned sp = is_arm64 ? JITUNWIND_ARM64_SP : JITUNWIND_X64_RSP;
    through_jit(copy_stack);
    struct jitunwind_registers registers = {.pc = walked.frames[1].pc, .known = 1U << sp};
    registers.value[sp] = registers.value[JITUNWIND_ARM64_FP] = copied_from;
    const struct jitunwind_walk_options options = {.registers = &registers,
                                                   .read = read_copy,
                                                   .max_frames = METHODS,
                                                   .flags = JITUNWIND_WALK_FROM_RETURN};
    walk_with(options);
    cr_expect_eq(walked.end, is_arm64 ? JITUNWIND_END_UNKNOWN_REGISTER : JITUNWIND_END_TRUNCATED);
    struct jitunwind_walk_options guessing = options;
    guessing.flags |= JITUNWIND_WALK_GUESS_FP;
    walk_with(guessing);
    cr_expect(walked.end == JITUNWIND_END_TRUNCATED && walked.frames[METHODS - 1].cookie == 100);
    registers.known |= 1U << JITUNWIND_ARM64_FP;
    walk_with(options);
    cr_assert(walked.end == JITUNWIND_END_TRUNCATED && walked.depth == METHODS);
    cr_expect_eq(walked.frames[METHODS - 1].cookie, 100);
    registers.known = 0;
    walk_with(options);
    cr_expect_eq(walked.end, -EINVAL);
}

static NOINLINE void walk_garbage(void *const *rest)
{
    enum { NEAR_THE_STACK = 1 << 20 };
    uint64_t seed = 1;
    walk_every_way(rest);
    const struct walk real = walked;
    for (int round = 0; round < 3000; round++) {
        ucontext_t context = {0};
        void *pcs[DEEPEST];
        uint64_t *words = (uint64_t *)&context.uc_mcontext;
        for (size_t i = 0; i < 32; i++) {
            const struct jitunwind_frame *frame = /* not these two, whose contents change */
                &real.frames[2 + random_below(&seed, (size_t)real.depth - 2)];
            const uint64_t choices[] = {frame->pc,
                                        frame->sp,
                                        frame->sp + seed % 4096,
                                        seed,
                                        seed >> 17,
                                        0,
                                        -(seed % 64),
                                        (uintptr_t)heap + HEAP_SIZE - seed % 16};
            words[i] = choices[random_below(&seed, sizeof choices / sizeof *choices)];
        }
        if (round % 4)
            CONTEXT_PC(&context) =
                (__typeof__(CONTEXT_PC(&context)))real.frames[round % real.depth].pc;
        errno = EDOM;
        walk_with((struct jitunwind_walk_options){.ucontext = &context});
        int depth = jitunwind_backtrace(&context, pcs, DEEPEST);
        cr_assert_eq(errno, EDOM);
        /* Code at an address in the stack changes from one walk to the next. */
        if ((uint64_t)CONTEXT_PC(&context) - real.frames[2].sp < NEAR_THE_STACK)
            continue;
        expect_same(pcs, depth);
        expect_same_capture(&context, DEEPEST);
    }
}

Test(walk, garbage_registers_give_short_stacks_and_leave_errno_alone)
{
    through_jit(walk_garbage);
}

static NOINLINE void through_library(const char *name, void **where, bool pins)
{
    char path[4096];
    ssize_t length = readlink("/proc/self/exe", path, sizeof path - 64);
    cr_assert_gt(length, 0);
    path[length] = '\0';
    (void)snprintf(strrchr(path, '/') + 1, 64, "%s", name);
    void *library = dlopen(path, RTLD_NOW);
    cr_assert_not_null(library, "%s", dlerror());
    *where = dlsym(library, "plugin");
    cr_assert(!pins || jitunwind_pin_library(*where) == 0);
    for (int round = 0; round < 2; round++) {
        ((void (*)(link_function *)) * where)(walk_every_way);
        cr_assert_eq(walked.end, JITUNWIND_END_COMPLETE);
        cr_expect_eq(walked.frames[3].pc, (uintptr_t)__builtin_return_address(0));
    }
    dlclose(library);
}

Test(walk, a_library_at_an_unloaded_ones_address_gets_its_own_rules)
{
    void *first;
    void *second;
    through_library("plugin-200.so", &first, false);
    through_library("plugin-400.so", &second, false);
    cr_expect_eq(first, second);
}

Test(walk, a_pinned_library_stays)
{
    void *pinned;
    void *next;
    through_library("plugin-200.so", &pinned, true);
    through_library("plugin-400.so", &next, false);
    cr_expect_neq(pinned, next);
    cr_expect_eq(jitunwind_pin_library((const void *)through_library), 0);
    cr_expect_eq(jitunwind_pin_library(&next), -ENOENT);
}

static void *churn(void *stop)
{
    struct tiny_info info;
    const struct jitunwind_method neighbour = tiny_describe(method(METHODS), 1, &info);
    while (!*(_Atomic bool *)stop) {
        if (jitunwind_register(&neighbour) != 0 || jitunwind_unregister(neighbour.code) != 0)
            abort();
    }
    return NULL;
}

Test(walk, walks_and_forks_go_on_during_registration)
{
    _Atomic bool stop = false;
    pthread_t writer;
    cr_assert_eq(pthread_create(&writer, NULL, churn, (void *)&stop), 0);
    for (int round = 0; round < 30; round++) {
        int status;
        cr_assert_eq(jitunwind_unregister(method(2)), 0);
        compile(2, 1 + (unsigned)round % 7, true);
        through_jit(walk_every_way);
        expect_jit_frames(1);
        pid_t child = fork();
        if (child == 0)
            _exit(jitunwind_unregister(method(0)) == 0 ? 5 : 6);
        cr_assert(waitpid(child, &status, 0) == child && WEXITSTATUS(status) == 5);
    }
    stop = true;
    pthread_join(writer, NULL);
}
