/* Usage: walks CODE MODE DEPTH METHODS STACKS ROUNDS UNWINDER...
 * Times each unwinder on STACKS stacks of DEPTH frames, with METHODS methods registered. Each stack
 * is walked once, and its frames are drawn at random from 4,096 functions.
 *   CODE   framed, frameless, jit, or the path of a shared library built from links.c
 *   MODE   warm         every function has been walked before
 *          cold         nothing has been walked before
 *          flushed      like warm, but the CPU's caches hold other data
 *          interrupted  like warm, but from a context at an instruction that is new
 *          churn        like warm, while another thread registers and unregisters methods
 * Each round runs each unwinder in a separate process, which prints a line of JSON.
 *
 * BENCH_COUNT is for counting instructions. If it is set, only the last stack is checked. If it is
 * "rest", the measured walks are also left out, so the difference between two runs is their
 * cost. */
#include "common.h"
#include "links.h"
#include "load_unwinder.h"
#include "machine.h"

#include <pthread.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    DEEPEST = 2048,
    WARM_UP_VISITS = 2,
    NEW_FRAMES_A_WALK = 200,  /* jitunwind needs several walks to learn a deeper stack */
    FLUSHED_BYTES = 64 << 20, /* twice a large last-level cache */
    CACHE_LINE = 64,
    CHURNED = 1000,
    LONGEST_LINK = 96,
    OWN_FRAMES = 6,
    WATCHDOG_SECONDS = 20,
    FIRST_UNWINDER = 7,
};

enum mode { WARM, COLD, FLUSHED, INTERRUPTED, CHURN, MODES };
static const char *const mode_names[MODES] = {"warm", "cold", "flushed", "interrupted", "churn"};

static const struct unwinder *walker;
static link_function *const *pool;
static size_t pool_size;
static size_t depth;
static size_t methods;
static enum mode mode;
static bool is_measuring;
static bool is_walking;
static bool is_checking;
static void *stack[DEEPEST];

static struct result {
    int64_t total;
    int64_t slowest;
    int64_t frames;
    int64_t walks;
    int64_t wrong;
} result;

/* Returns whether the walk contains a return address in each link, in order. It allows for stock
 * libunwind's addresses, which are one byte too low. */
static bool holds_stack(void *const *pcs, int count)
{
    for (size_t first = 0; first <= OWN_FRAMES && first + depth <= (size_t)count; first++) {
        size_t i = 0;
        while (i < depth &&
               (size_t)((char *)pcs[first + i] - (char *)stack[depth - 1 - i]) - 1 < LONGEST_LINK)
            i++;
        if (i == depth)
            return true;
    }
    return false;
}

static void flush_caches(void)
{
    static volatile char other_data[FLUSHED_BYTES];
    for (size_t i = 0; i < sizeof other_data; i += CACHE_LINE)
        other_data[i]++;
}

/* A run of instructions that do not change the frame. The interrupted mode points a context at each
 * of them in turn, so that every walk starts at a new address. */
#define RUN_LENGTH "4096"
extern const char run_start[] __attribute__((visibility("hidden")));
enum { RUN_INSTRUCTIONS = 4096, RUN_INSTRUCTION_SIZE = 4 };
#ifdef __aarch64__
#define RUN_INSTRUCTION "add x9, x9, #1"
#define SCRATCH_REGISTER "x9"
#else
#define RUN_INSTRUCTION "add $1, %%r11"
#define SCRATCH_REGISTER "r11"
#endif

static void leaf(void *const *rest)
{
    static void *pcs[DEEPEST];
    static ucontext_t context;
    static size_t interruptions;
    (void)rest;
    if (mode == INTERRUPTED) {
        getcontext(&context);
        __asm__ volatile("run_start: .rept " RUN_LENGTH "\n" RUN_INSTRUCTION "\n.endr" ::
                             : SCRATCH_REGISTER, "cc");
        interruptions += is_measuring;
        CONTEXT_PC(&context) =
            (__typeof__(CONTEXT_PC(&context)))(run_start + interruptions % RUN_INSTRUCTIONS *
                                                               RUN_INSTRUCTION_SIZE);
    }
    if (mode == FLUSHED && is_measuring) {
        flush_caches();
        nanoseconds();
    }
    int64_t before = nanoseconds();
    int64_t start = nanoseconds();
    int count = is_walking ? walker->walk(mode == INTERRUPTED ? &context : NULL, pcs, DEEPEST) : 0;
    int64_t taken = nanoseconds() - start - (start - before); /* less the clock's own cost */
    result.total += taken;
    result.slowest = taken > result.slowest ? taken : result.slowest;
    result.frames += count;
    result.walks++;
    result.wrong += is_walking && is_checking && !holds_stack(pcs, count);
}

/* Builds and walks `count` stacks. The warm-up takes the functions in order rather than at random,
 * so that it misses none. */
static void run_stacks(size_t count)
{
    const char *counting = is_measuring ? getenv("BENCH_COUNT") : NULL;
    uint64_t seed = 1;
    result = (struct result){0};
    is_walking = !counting || strcmp(counting, "rest") != 0;
    for (size_t number = 0; number < count && !result.wrong; number++) {
        for (size_t i = 0; i < depth; i++)
            stack[i] = (void *)pool[is_measuring ? random_below(&seed, pool_size)
                                                 : (number * depth + i) % pool_size];
        stack[depth] = (void *)leaf;
        is_checking = is_measuring && (!counting || number + 1 == count);
        for (size_t walks = is_measuring ? 1 : 1 + depth / NEW_FRAMES_A_WALK; walks > 0; walks--)
            ((link_function *)stack[0])(stack + 1);
    }
}

static void *churn(void *unused)
{
    for (;;) {
        for (size_t i = 0; i < CHURNED; i++)
            jit_register(methods + i);
        for (size_t i = 0; i < CHURNED; i++)
            jit_unregister(methods + i);
    }
    return unused;
}

static long waits(void)
{
    struct rusage usage;
    getrusage(RUSAGE_THREAD, &usage);
    return usage.ru_nvcsw;
}

static void measure(size_t stacks)
{
    pthread_t writer;
    alarm(WATCHDOG_SECONDS);
    if (walker->prepare)
        walker->prepare((uintptr_t)__builtin_frame_address(0));
    if (mode == CHURN && pthread_create(&writer, NULL, churn, NULL) != 0)
        abort();
    long waits_before = 0;
    /* Both passes use the same call site, so that the measured pass meets no new return address. */
    for (volatile int pass = mode == COLD; pass < 2 && !result.wrong; pass++) {
        waits_before = waits();
        is_measuring = pass == 1;
        run_stacks(is_measuring ? stacks : WARM_UP_VISITS * (pool_size / depth + 1));
    }
    printf("{\"name\": \"%s\", \"nanoseconds\": %ld, \"slowest\": %ld, \"frames\": %ld, "
           "\"walks\": %ld, \"wrong\": %ld, \"waits\": %ld}\n",
           walker->name, result.total, result.slowest, result.frames, result.walks, result.wrong,
           waits() - waits_before);
    (void)fflush(stdout);
}

static void choose_code(const char *code)
{
    static link_function *chosen[NATIVE_LINKS];
    size_t *order = shuffled_numbers(methods, 1);
    jit_map(methods + CHURNED);
    for (size_t i = 0; i < methods; i++) {
        jit_register(order[i]);
        chosen[i % NATIVE_LINKS] = jit_method(order[i]);
    }
    free(order);
    pool_size = NATIVE_LINKS;
    if (strcmp(code, "jit") == 0) {
        pool = chosen;
        pool_size = methods < NATIVE_LINKS ? methods : NATIVE_LINKS;
    } else if (strchr(code, '/')) {
        pool = dlsym(dlopen(code, RTLD_NOW), "framed_links");
    } else {
        pool = strcmp(code, "framed") == 0 ? framed_links : frameless_links;
    }
}

int main(int count, char **arguments)
{
    if (count <= FIRST_UNWINDER)
        return EXIT_FAILURE;
    depth = parse_count(arguments[3]);
    methods = parse_count(arguments[4]);
    while (mode < MODES && strcmp(arguments[2], mode_names[mode]) != 0)
        mode++;
    if (mode == MODES || depth == 0 || depth >= DEEPEST - 2 * OWN_FRAMES || methods == 0)
        return EXIT_FAILURE;
    choose_code(arguments[1]);
    for (size_t round = 0; round < parse_count(arguments[6]); round++) {
        for (int i = FIRST_UNWINDER; i < count; i++) {
            int status;
            walker = load_unwinder(arguments[i]);
            (void)fflush(stdout);
            if (fork() == 0) {
                measure(parse_count(arguments[5]));
                _exit(EXIT_SUCCESS);
            }
            if (wait(&status) > 0 && WIFSIGNALED(status))
                printf("{\"name\": \"%s\", \"fault\": \"%s\"}\n", walker->name,
                       WTERMSIG(status) == SIGALRM ? "too slow" : "crashed");
        }
    }
    return EXIT_SUCCESS;
}
