/* Usage: walks CODE MODE DEPTH METHODS WALKS ROUNDS UNWINDER...
 *   CODE   framed, frameless, jit, or the path of the links as a library
 *   MODE   warm: one stack, WALKS times; cold: one stack, once;
 *          churn: WALKS stacks, once each, while another thread registers and removes methods
 * Each round runs each unwinder in a process of its own, and prints a line of JSON. */
#include "common.h"
#include "links.h"
#include "load_unwinder.h"

#include <pthread.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    DEEPEST = 2048,
    METHODS_ON_STACKS = 10000,
    CHURNED = 1000,
    LONGEST_LINK = 96,
    OWN_FRAMES = 6,
    WATCHDOG_SECONDS = 20,
    FIRST_UNWINDER = 7,
};

static const struct unwinder *walker;
static link_function *const *pool;
static size_t pool_size;
static size_t depth;
static size_t methods;
static size_t repeats;
static void *stack[DEEPEST];

static struct result {
    int64_t total;
    int64_t slowest;
    int64_t frames;
    int64_t walks;
    int64_t wrong;
} result;

/* Whether the walk has a return into each link, in order. Stock libunwind's are a byte low. */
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

static void leaf(void *const *rest)
{
    static void *pcs[DEEPEST];
    int count = 0;
    (void)rest;
    int64_t before = nanoseconds();
    int64_t start = nanoseconds();
    for (size_t i = 0; i < repeats; i++)
        count = walker->walk(NULL, pcs, DEEPEST);
    int64_t taken = nanoseconds() - start - (start - before); /* less the clock's own cost */
    result.total += taken;
    result.slowest = taken > result.slowest ? taken : result.slowest;
    result.frames += count * (int64_t)repeats;
    result.walks += (int64_t)repeats;
    result.wrong += repeats > 0 && !holds_stack(pcs, count);
}

static void run_stacks(size_t count, size_t walks_each)
{
    uint64_t seed = 1;
    result = (struct result){0};
    repeats = walks_each;
    for (size_t number = 0; number < count; number++) {
        for (size_t i = 0; i < depth; i++)
            stack[i] = (void *)pool[count == 1 ? i % pool_size : random_below(&seed, pool_size)];
        stack[depth] = (void *)leaf;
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

static void measure(const char *mode, size_t walks)
{
    pthread_t writer;
    bool has_churn = strcmp(mode, "churn") == 0;
    alarm(WATCHDOG_SECONDS);
    if (walker->prepare)
        walker->prepare((uintptr_t)__builtin_frame_address(0));
    if (has_churn && pthread_create(&writer, NULL, churn, NULL) != 0)
        abort();
    long waits_before = 0;
    /* One call serves both passes, so that the measured one has no new return address. */
    for (volatile int pass = strcmp(mode, "cold") == 0; pass < 2 && !result.wrong; pass++) {
        waits_before = waits();
        run_stacks(has_churn ? walks : 1, has_churn || pass == 0 ? 1 : walks);
    }
    printf("{\"name\": \"%s\", \"nanoseconds\": %ld, \"slowest\": %ld, \"frames\": %ld, "
           "\"walks\": %ld, \"wrong\": %ld, \"waits\": %ld}\n",
           walker->name, result.total, result.slowest, result.frames, result.walks, result.wrong,
           waits() - waits_before);
    (void)fflush(stdout);
}

static void choose_code(const char *code)
{
    static link_function *chosen[METHODS_ON_STACKS];
    size_t *order = shuffled_numbers(methods, 1);
    jit_map(methods + CHURNED);
    for (size_t i = 0; i < methods; i++) {
        jit_register(order[i]);
        chosen[i % METHODS_ON_STACKS] = jit_method(order[i]);
    }
    free(order);
    pool_size = NATIVE_LINKS;
    if (strcmp(code, "jit") == 0) {
        pool = chosen;
        pool_size = methods < METHODS_ON_STACKS ? methods : METHODS_ON_STACKS;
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
    if (depth == 0 || depth >= DEEPEST - 2 * OWN_FRAMES || methods == 0)
        return EXIT_FAILURE;
    choose_code(arguments[1]);
    for (size_t round = 0; round < parse_count(arguments[6]); round++) {
        for (int i = FIRST_UNWINDER; i < count; i++) {
            int status;
            walker = load_unwinder(arguments[i]);
            (void)fflush(stdout);
            if (fork() == 0) {
                measure(arguments[2], parse_count(arguments[5]));
                _exit(EXIT_SUCCESS);
            }
            if (wait(&status) > 0 && WIFSIGNALED(status))
                printf("{\"name\": \"%s\", \"fault\": \"%s\"}\n", walker->name,
                       WTERMSIG(status) == SIGALRM ? "too slow" : "crashed");
        }
    }
    return EXIT_SUCCESS;
}
