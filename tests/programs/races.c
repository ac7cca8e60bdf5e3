/* A test for data races, run under ThreadSanitizer. Writer threads keep replacing methods with
 * others whose frames have a different size. Reader threads, and signal handlers that interrupt the
 * writers, ask for those methods' rules. No answer may be out of date. */
#include "tiny_jit.h"

#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <time.h>

enum { WRITERS = 2, READERS = 2, SPACING = 64, HEAP_SIZE = 4096, SIZES = 7, WANTED = 20000 };

static char *heap;
static atomic_uint versions[WRITERS]; /* odd while its method is being replaced */
static atomic_int checked;
static atomic_int checked_in_writers;
static atomic_int stale;
static atomic_bool should_stop;

static unsigned locals_of(unsigned version)
{
    return 1 + version / 2 % SIZES;
}

/* The first word that a walk reads is the return address, so its location shows which frame size
 * the walk used. */
static int note_read(void *first, uint64_t address, uint64_t *value)
{
    *(uint64_t *)first = address;
    *value = 0;
    return -1;
}

static int go_on(void *unused, const struct jitunwind_frame *frame)
{
    (void)unused;
    (void)frame;
    return 0;
}

static bool check(size_t index)
{
    const char *code = heap + index * SPACING;
    bool is_arm64 = TINY_FORMAT == JITUNWIND_ARM64_XDATA;
    char name[8] = "";
    uint64_t slot = 0;
    const struct jitunwind_registers registers = {.pc = (uintptr_t)code + TINY_RETURN_OFFSET,
                                                  .known = UINT32_MAX};
    const struct jitunwind_walk_options options = {.struct_size = sizeof options,
                                                   .registers = &registers,
                                                   .read = note_read,
                                                   .on_frame = go_on,
                                                   .argument = &slot,
                                                   .flags = JITUNWIND_WALK_FROM_RETURN};
    unsigned version = atomic_load_explicit(&versions[index], memory_order_acquire);
    jitunwind_walk(&options);
    jitunwind_lookup(code, NULL, name, sizeof name);
    if (version % 2 || version != atomic_load_explicit(&versions[index], memory_order_relaxed))
        return false;
    stale += slot != (is_arm64 ? 0 : 16 * locals_of(version)) + 8 ||
             name[0] != (char)('0' + locals_of(version));
    return true;
}

static void on_signal(int number)
{
    (void)number;
    for (size_t index = 0; index < WRITERS;
         index++) // NOLINTNEXTLINE(bugprone-signal-handler,cert-sig30-c)
        checked_in_writers += check(index);
}

static void add(size_t index, unsigned version)
{
    struct tiny_info info;
    struct jitunwind_method method =
        tiny_describe(heap + index * SPACING, locals_of(version), &info);
    method.name = (const char[]){(char)('0' + locals_of(version)), '\0'};
    if (jitunwind_register(&method) != 0)
        abort();
}

static void *write_often(void *argument)
{
    size_t index = (size_t)argument;
    while (!should_stop) {
        unsigned version = ++versions[index];
        jitunwind_unregister(heap + index * SPACING);
        add(index, version + 1);
        versions[index]++;
        sched_yield();
    }
    return NULL;
}

static void *read_often(void *unused)
{
    for (size_t turn = 0; !should_stop; turn++)
        checked += check(turn % WRITERS);
    return unused;
}

int main(void)
{
    pthread_t threads[WRITERS + READERS];
    heap = mmap(NULL, HEAP_SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    sigaction(SIGPROF, &(struct sigaction){.sa_handler = on_signal}, NULL);
    for (size_t i = 0; i < WRITERS; i++) {
        tiny_emit(heap + i * SPACING, 1);
        add(i, 0);
    }
    for (size_t i = 0; i < WRITERS + READERS; i++)
        pthread_create(&threads[i], NULL, i < WRITERS ? write_often : read_often, (void *)i);
    for (size_t turn = 0;
         checked_in_writers < WANTED / 10 || checked < WANTED || versions[0] < WANTED / 10;
         turn++) {
        pthread_kill(threads[turn % WRITERS], SIGPROF);
        nanosleep(&(struct timespec){.tv_nsec = 100000}, NULL);
    }
    should_stop = true;
    for (size_t i = 0; i < WRITERS + READERS; i++)
        pthread_join(threads[i], NULL);
    printf("%d stale\n", stale);
    return EXIT_SUCCESS;
}
