/* Usage: copies LIBRARY...
 * Tests that copies of the library share one registry. It loads the copies in the given order with
 * dlopen. Code that is registered through one copy must be named by all of them. It then makes a
 * new thread's first walk from inside malloc, to show that the walk does not allocate. */
#include <dlfcn.h>
#include <jitunwind.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define EXPORT __attribute__((visibility("default")))

#ifdef __aarch64__
#define LOCAL(name) "_ULaarch64_" name
#else
#define LOCAL(name) "_ULx86_64_" name
#endif

enum { HEAP_SIZE = 16 << 20, ALIGNMENT = 16, DEEPEST = 32, MOST_COPIES = 8 };

static int (*walk)(void **pcs, int max);
static volatile bool is_allocating;
static volatile bool should_interrupt;
static volatile int depth;

/* This replaces the process's allocator. Blocks are never reused, so they are always zeroed. */
EXPORT void *malloc(size_t size)
{
    static _Alignas(ALIGNMENT) char heap[HEAP_SIZE];
    static _Atomic size_t used;
    if (is_allocating)
        abort();
    is_allocating = should_interrupt;
    if (should_interrupt)
        (void)raise(SIGPROF);
    is_allocating = false;
    size = (size + (size_t)2 * ALIGNMENT) / ALIGNMENT * ALIGNMENT;
    size_t *block = (size_t *)(heap + atomic_fetch_add(&used, size));
    block[1] = size - ALIGNMENT;
    return block + 2;
}

EXPORT void *calloc(size_t count, size_t size)
{
    void *(*volatile allocate)(size_t) = malloc; /* or the compiler may turn it into calloc */
    return allocate(count * size);
}

EXPORT void *realloc(void *block, size_t size)
{
    size_t old = block ? ((size_t *)block)[-1] : 0;
    return block ? memcpy(malloc(size), block, old < size ? old : size) : malloc(size);
}

EXPORT void free(void *block)
{
    (void)block;
}

static void on_sample(int number)
{
    void *pcs[DEEPEST];
    (void)number;
    depth = walk(pcs, DEEPEST); // NOLINT(bugprone-signal-handler,cert-sig30-c): what is tested
}

static void *allocate(void *unused)
{
    should_interrupt = true;
    void *volatile block = malloc(1);
    should_interrupt = false;
    free(block);
    return unused;
}

static void print_name(void *library, const char *code)
{
    char name[32] = "";
    int (*lookup)(const void *, void *, char *, size_t) = dlsym(library, "jitunwind_lookup");
    int (*by_ip)(void *, const void *, char *, size_t, void *, void *) =
        dlsym(library, LOCAL("get_proc_name_by_ip"));
    if (by_ip)
        by_ip(*(void **)dlsym(library, LOCAL("local_addr_space")), code, name, sizeof name, NULL,
              NULL);
    else if (lookup)
        lookup(code, NULL, name, sizeof name);
    else if (!dlsym(library, "hidden_name"))
        return; /* the agent exports none of these */
    else
        ((void (*)(const void *, char *, size_t))dlsym(library, "hidden_name"))(code, name,
                                                                                sizeof name);
    puts(name);
}

/* Asks for a rule between two instructions that only capstone can decode. */
static bool can_decode(void *library, enum jitunwind_arch arch)
{
    static const uint32_t arm64[] = {0x1ac14000, 0x1ac14000, 0xd65f03c0}; /* crc32b, crc32b, ret */
    static const uint8_t x64[] = {0xd9, 0xeb, 0xd9, 0xeb,
                                  0xd9, 0xeb, 0xc3}; /* fldpi, three times, and ret */
    int (*rule_at)(const void *, void *) = dlsym(library, "jitunwind_rule_at");
    bool is_arm64 = arch == JITUNWIND_ARCH_ARM64;
    const struct jitunwind_method method = {.struct_size = sizeof method,
                                            .code = is_arm64 ? (const void *)arm64 : x64,
                                            .code_size = is_arm64 ? sizeof arm64 : sizeof x64};
    const struct jitunwind_rule_query query = {sizeof query, arch, &method, 0, 4, 0};
    struct jitunwind_rule rule = {.struct_size = sizeof rule};
    return !rule_at || rule_at(&query, &rule) == 0;
}

int main(int count, char **arguments)
{
    static const char code[16];
    const struct jitunwind_method method = {
        .struct_size = sizeof method, .code = code, .code_size = sizeof code, .name = "Shared"};
    void *libraries[MOST_COPIES];
    pthread_t thread;
    for (int i = 1; i < count && i < MOST_COPIES; i++) {
        if (!(libraries[i] = dlopen(arguments[i], RTLD_NOW)))
            return puts(dlerror()), EXIT_FAILURE;
        int (*add)(const void *) = dlsym(libraries[i], "jitunwind_register");
        if (add && add(&method) != 0)
            return EXIT_FAILURE;
        if (!can_decode(libraries[i], JITUNWIND_ARCH_ARM64) ||
            !can_decode(libraries[i], JITUNWIND_ARCH_X64))
            return puts("a query failed"), EXIT_FAILURE;
        if (dlsym(libraries[i], "unw_backtrace"))
            *(void **)&walk = dlsym(libraries[i], "unw_backtrace");
    }
    for (int i = 1; i < count && i < MOST_COPIES; i++)
        print_name(libraries[i], code);
    sigaction(SIGPROF, &(struct sigaction){.sa_handler = on_sample}, NULL);
    if (pthread_create(&thread, NULL, allocate, NULL) != 0 || pthread_join(thread, NULL) != 0)
        return EXIT_FAILURE;
    printf("%d frames\n", depth);
    return EXIT_SUCCESS;
}
