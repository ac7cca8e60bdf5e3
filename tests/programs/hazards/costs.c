/* Hazards that could make walks slow. The tests measure cost by the library's statistics and its
 * work budget, and never by a clock, so that a busy machine cannot fail them. */
#define UNW_LOCAL_ONLY
#include "hazards.h"
#include "long_method.h"

#include <dlfcn.h>
#include <libunwind.h>
#include <setjmp.h>
#include <sys/mman.h>

enum {
    LONG_METHODS = 30,
    LONG_UNITS = 1500,
    TOO_MANY_UNITS = 40000,
    DEEP = 1000, /* more frames than a walk may read through the kernel */
    HOT_METHODS = 32,
    ROUNDS_BETWEEN_VISITS = 2048,
    FLOOD_METHODS = 300000, /* several times what the cache holds */
};

static uint64_t pcs[2 * DEEP];
static uint8_t flags[2 * DEEP];
static struct jitunwind_stack stack = {sizeof stack, pcs, flags, 2 * DEEP, 0};
static void *links[DEEP + 1];
static jmp_buf way_out;
static int end;

static struct jitunwind_stats stats(void)
{
    struct jitunwind_stats now = {.struct_size = sizeof now};
    REQUIRE(jitunwind_get_stats(&now) == 0);
    REQUIRE(now.cache_misses == now.new_misses + now.crowded_misses + now.changed_misses +
                                    now.detail_misses + now.uncached_rules);
    return now;
}

static void capture(void *const *rest)
{
    (void)rest;
    end = jitunwind_capture(NULL, &stack);
    NO_TAIL_CALL();
}

/* Calls a chain of `count` links that ends in `leaf`, and returns how many rules had to be
 * computed. Every chain starts from this one call site, so that only the links' return addresses
 * can be new. */
static NOINLINE uint64_t misses_through(size_t count, link_function *leaf)
{
    uint64_t before = stats().cache_misses;
    links[count] = (void *)leaf;
    if (setjmp(way_out) == 0)
        ((link_function *)links[0])(links + 1);
    return stats().cache_misses - before;
}

static void capture_and_leave(void *const *rest)
{
    capture(rest);
    longjmp(way_out, 1);
}

static void step_and_leave(void *const *rest)
{
    unw_context_t context;
    unw_cursor_t cursor;
    (void)rest;
    unw_getcontext(&context);
    unw_init_local(&cursor, &context);
    while ((end = unw_step(&cursor)) > 0)
        continue;
    longjmp(way_out, 1);
}

static void stack_long_methods(size_t count, enum filling filling, size_t units)
{
    char *heap = mmap(NULL, count * long_method_size(units), PROT_READ | PROT_WRITE | PROT_EXEC,
                      MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    REQUIRE(heap != MAP_FAILED);
    for (size_t i = 0; i < count; i++)
        long_method_emit(links[i] = heap + i * long_method_size(units), filling, units);
}

static void require_true_beginning(size_t count)
{
    for (size_t i = 0; i < count && i + 2 < stack.depth; i++)
        REQUIRE(pcs[i + 2] == (uintptr_t)links[count - 1 - i] + TINY_RETURN_OFFSET);
}

static uint32_t frames_before_a_guess(void)
{
    uint32_t count = 0;
    while (count < stack.depth && !(flags[count] & JITUNWIND_FRAME_GUESSED))
        count++;
    return count;
}

/* When a walk runs out of budget for analysis, it follows frame pointers as far as it can, and then
 * says why it ends. Its frames must be correct, and the next walk must prove more of them. */
void bounded_walks(void)
{
    stack_long_methods(LONG_METHODS, FILLING_PLAIN, LONG_UNITS);
    uint64_t stopped = 0;
    for (uint32_t proved = 0; proved <= LONG_METHODS || end != JITUNWIND_END_COMPLETE;) {
        misses_through(LONG_METHODS, capture_and_leave);
        REQUIRE(end == JITUNWIND_END_OVER_BUDGET || end == JITUNWIND_END_COMPLETE);
        REQUIRE(frames_before_a_guess() > proved || proved > LONG_METHODS);
        proved = frames_before_a_guess();
        require_true_beginning(LONG_METHODS);
        stopped += end == JITUNWIND_END_OVER_BUDGET;
    }
    REQUIRE(stopped >= 2 && stats().over_budget_walks == stopped);

    /* The steps of one libunwind cursor also share a budget for analysis. */
    stack_long_methods(LONG_METHODS, FILLING_PLAIN, LONG_UNITS);
    uint64_t analysed = stats().analysed_rules;
    REQUIRE(misses_through(LONG_METHODS, step_and_leave) >= LONG_METHODS);
    REQUIRE(stats().analysed_rules - analysed < LONG_METHODS / 2);

    for (enum filling filling = 0; filling < FILLINGS; filling++) {
        stack_long_methods(LONG_METHODS, filling, TOO_MANY_UNITS);
        REQUIRE(misses_through(LONG_METHODS, capture_and_leave) < LONG_METHODS);
        REQUIRE(end == JITUNWIND_END_OVER_BUDGET);
        require_true_beginning(LONG_METHODS);
    }
}

/* The rule for unregistered code must stay cached while the code's bytes are unchanged, and no
 * longer. */
void unregistered_code(void)
{
    char *code = links[0] = emit_methods(1);
    uint64_t misses[4];
    for (volatile unsigned round = 0; round < 4; round++) {
        tiny_emit(code, 1 + round / 2 * 4);
        __builtin___clear_cache(code, code + METHOD_SPACING);
        misses[round] = misses_through(1, capture);
        REQUIRE(end == JITUNWIND_END_COMPLETE && pcs[1] == (uintptr_t)code + TINY_RETURN_OFFSET);
    }
    REQUIRE(misses[1] == 0 && misses[2] == 1 && misses[3] == 0 && stats().changed_misses == 1);
}

/* Loads two libraries in turn, which have identical headers but frames of different sizes. glibc
 * puts each at the other's address. musl never unloads either. */
void libraries_with_no_build_id(void)
{
    const char *const names[] = {"plugin-600-no-id.so", "plugin-400-no-id.so"};
    for (volatile int which = 0; which < 4; which++) {
        void *library = dlopen(beside_program(names[which % 2]), RTLD_NOW);
        void (*plugin)(link_function *) = library ? dlsym(library, "plugin") : NULL;
        uint64_t misses[3];
        REQUIRE(plugin);
        for (volatile int round = 0; round < 3; round++) {
            plugin(capture);
            misses[round] = stats().cache_misses;
            REQUIRE(end == JITUNWIND_END_COMPLETE &&
                    pcs[3] == (uintptr_t)__builtin_return_address(0));
        }
        REQUIRE(misses[2] == misses[0]);
        dlclose(library);
    }
#ifdef __GLIBC__
    REQUIRE(stats().changed_misses == 3); /* each load reused the other's address */
#endif
}

static void walk_deep_stack(void)
{
    misses_through(DEEP, capture);
    REQUIRE(end == JITUNWIND_END_COMPLETE && stack.depth > DEEP);
}

static void *fork_before_any_walk(void *unused)
{
    run_in_child(walk_deep_stack);
    return unused;
}

/* The first walk meets more new frames than its budget allows. It must report those that it did
 * find. */
void deep_cold_stack(void)
{
    char *heap = emit_methods(DEEP);
    for (size_t i = 0; i < DEEP; i++)
        register_method(links[i] = heap + i * METHOD_SPACING);
    uint64_t misses = misses_through(DEEP, capture_and_leave);
    REQUIRE(end == JITUNWIND_END_OVER_BUDGET && misses > DEEP / 4 && stack.depth == misses);
    require_true_beginning(DEEP);
}

void fork_from_new_thread(void)
{
    pthread_t thread;
    char *method = emit_methods(1);
    register_method(method);
    for (size_t i = 0; i < DEEP; i++)
        links[i] = method;
    REQUIRE(pthread_create(&thread, NULL, fork_before_any_walk, NULL) == 0);
    pthread_join(thread, NULL);
}

static uint64_t misses_in_methods(char *heap, size_t first, size_t count)
{
    for (size_t i = 0; i < count; i++)
        links[i] = heap + (first + i) * METHOD_SPACING;
    return misses_through(count, capture);
}

/* A flood of cold methods must not evict the rules of hot ones. Between two walks of the hot
 * methods, the test walks as many other methods as the cache holds. */
void flood_of_cold_code(void)
{
    char *heap = emit_methods(FLOOD_METHODS);
    uint64_t hot_misses = 0;
    for (size_t i = 0; i < FLOOD_METHODS; i++)
        register_method(heap + i * METHOD_SPACING);
    for (volatile size_t round = 0; round < FLOOD_METHODS / HOT_METHODS; round++) {
        bool is_hot = round < 2 || round % ROUNDS_BETWEEN_VISITS == 0;
        uint64_t misses = misses_in_methods(heap, is_hot ? 0 : round * HOT_METHODS, HOT_METHODS);
        hot_misses += is_hot && round > 0 ? misses : 0;
        REQUIRE(end == JITUNWIND_END_COMPLETE);
    }
    /* Ageing is random, so a few hot rules may be evicted, and each of those misses in every later
     * walk. If the cache simply evicted the oldest, all of them would miss in all four. */
    REQUIRE(stats().crowded_misses > FLOOD_METHODS / 2 && hot_misses < HOT_METHODS);
}
