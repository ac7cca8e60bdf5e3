/* Samples a chain of calls that runs from C through JIT code and the C library, and prints how many
 * stacks were right. It does that on the main thread and then on another. It uses no test
 * framework, so that it also runs on musl. */
#include "machine.h"
#include "tiny_jit.h"

#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/time.h>

#define KEPT __attribute__((visibility("default"), noinline))

enum { SAMPLES = 750, DEEPEST = 48, SPACING = 64, KEYS = 6, HEAP_SIZE = 4096 };
enum link { RUN, DESCRIBED, ANALYSED, SORT, COMPARE, FORMAT, LINKS, IN_LIBC = LINKS };

typedef void link_function(void *const *rest);

static struct sample {
    enum link active; /* the innermost link that is known to be on the stack */
    int end;
    int depth;
    uintptr_t addresses[DEEPEST];
} samples[SAMPLES];

static volatile int count;
static volatile enum link active;
static volatile bool is_running;
static char *heap;

KEPT int format(int key)
{
    char text[32];
    active = FORMAT;
    (void)snprintf(text, sizeof text, "%d", key);
    int value = (int)strtol(text, NULL, 10);
    active = COMPARE;
    return value;
}

KEPT int compare(const void *left, const void *right)
{
    active = COMPARE;
    int order = *(const int *)left - *(const int *)right;
    if (order == 1)
        order += format(order) - 1;
    active = SORT;
    return order;
}

KEPT void sort(void *const *rest)
{
    int keys[KEYS] = {5, 2, 4, 9, 1, 7};
    (void)rest;
    active = SORT;
    qsort(keys, KEYS, sizeof *keys, compare);
    active = RUN;
}

KEPT void nothing(void *const *rest)
{
    (void)rest;
}

KEPT void *run(void *unused)
{
    void *const to_sort[] = {heap + SPACING, (void *)sort};
    void *const to_nothing[] = {heap + SPACING, (void *)nothing};
    sigset_t none;
    sigemptyset(&none);
    pthread_sigmask(SIG_SETMASK, &none, NULL);
    count = 0;
    is_running = true;
    for (unsigned turn = 0; count < SAMPLES; turn++)
        ((link_function *)heap)(turn % 32 ? to_nothing : to_sort);
    is_running = false;
    return unused;
}

static int keep(void *argument, const struct jitunwind_frame *frame)
{
    struct sample *sample = argument;
    sample->addresses[sample->depth++] = frame->pc - !(frame->flags & JITUNWIND_FRAME_EXACT_PC);
    return 0;
}

static void on_sample(int number, siginfo_t *info, void *context)
{
    (void)number;
    (void)info;
    if (!is_running || count == SAMPLES)
        return;
    struct sample *sample = &samples[count];
    const struct jitunwind_walk_options options = {.struct_size = sizeof options,
                                                   .ucontext = context,
                                                   .on_frame = keep,
                                                   .argument = sample,
                                                   .max_frames = DEEPEST};
    *sample = (struct sample){.active = active};
    sample->end = jitunwind_walk(&options);
    count++;
}

static enum link link_at(uintptr_t address)
{
    const void *const links[] = {(void *)run,     NULL,          NULL, (void *)sort,
                                 (void *)compare, (void *)format};
    Dl_info found;
    if (address - (uintptr_t)heap < HEAP_SIZE)
        return address - (uintptr_t)heap < SPACING ? DESCRIBED : ANALYSED;
    if (!dladdr((void *)address, &found) || !found.dli_saddr)
        return IN_LIBC;
    enum link link = RUN;
    while (link < LINKS && links[link] != found.dli_saddr)
        link++;
    return found.dli_saddr == (void *)nothing ? SORT : link;
}

/* A stack is right if it has the chain's functions in order. The C library's frames must appear
 * before run and before compare, and otherwise only at the innermost end. */
static bool is_right(const struct sample *sample)
{
    enum link next = RUN;
    bool after_libc = false;
    for (int i = sample->depth - 1; i >= 0; i--) {
        enum link link = link_at(sample->addresses[i]);
        if (link != IN_LIBC && (link != next++ || after_libc != (link == RUN || link == COMPARE)))
            return false;
        after_libc = link == IN_LIBC;
    }
    return next > sample->active;
}

static void report(const char *thread)
{
    int right = 0;
    int incomplete = 0;
    for (const struct sample *sample = samples; sample < samples + SAMPLES; sample++) {
        incomplete += sample->end != JITUNWIND_END_COMPLETE;
        right += sample->end == JITUNWIND_END_COMPLETE && is_right(sample);
    }
    printf("%s thread: %d right, %d incomplete, %d wrong\n", thread, right, incomplete,
           SAMPLES - right - incomplete);
}

static void compile(char *code, bool with_info)
{
    struct tiny_info info;
    struct jitunwind_method method = tiny_describe(code, 2, &info);
    if (!with_info)
        method.format = JITUNWIND_ANALYZE;
    tiny_emit(code, 2);
    __builtin___clear_cache(code, code + SPACING);
    if (jitunwind_register(&method) != 0)
        abort();
}

int main(void)
{
    const struct sigaction action = {.sa_sigaction = on_sample,
                                     .sa_flags = SA_SIGINFO | SA_RESTART};
    struct itimerval period = {{0, 4000}, {0, 4000}};
    sigset_t profiling;
    pthread_t thread;
    heap = mmap(NULL, HEAP_SIZE, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS,
                -1, 0);
    compile(heap, true);
    compile(heap + SPACING, false);
    sigaction(SIGPROF, &action, NULL);
    setitimer(ITIMER_PROF, &period, NULL);
    run(NULL);
    report("first");

    sigemptyset(&profiling);
    sigaddset(&profiling, SIGPROF);
    pthread_sigmask(SIG_BLOCK, &profiling, NULL);
    if (pthread_create(&thread, NULL, run, NULL) != 0 || pthread_join(thread, NULL) != 0)
        return EXIT_FAILURE;
    report("second");
    return EXIT_SUCCESS;
}
