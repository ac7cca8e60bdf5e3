/* The native half of the call tree workload. It runs the tree on a new thread, and samples that
 * thread. For each sample it records the marker that says which method is active (see tree.py), a
 * walk by its own hidden copy of the library, and a frame-pointer walk. */
#include "frame_pointers.h"
#include "thread_root.h"
#include "thread_timer.h"

#include <alloca.h>
#include <dlfcn.h>
#include <jitunwind.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

#define EXPORT __attribute__((visibility("default"), noinline))

enum { DEEPEST = 128, MOST_RECORDS = 50000, HERTZ = 250 };
enum { CURRENT_NODE, STOP, IS_WARM, MARKER_SIZE };

typedef int node(int *marker, int x);

struct stack {
    int depth;
    void *pcs[DEEPEST];
};

struct record {
    int marker;
    int end;
    int fast_walk_agrees;
    struct stack walked;
    struct stack frame_pointers;
};

static struct sigaction profiler; /* another profiler's handler, whose samples are shared */
static pthread_t thread;
static struct record *records;
static int wanted;
static volatile int count;
static volatile int marker[MARKER_SIZE];
static volatile uintptr_t stack_top; /* 0 outside the tree */
static struct stack entry;
static atomic_bool has_ended;

struct call {
    node *callback;
    int *mark;
    int x;
};

EXPORT int hop_compare(const void *left, const void *right)
{
    struct call *call = *(struct call *const *)left;
    (void)right;
    call->x = call->callback(call->mark, call->x);
    return 0;
}

EXPORT int hop_inner(node *callback, int *mark, int x)
{
    struct call call = {callback, mark, x};
    struct call **pair = alloca((size_t)(x & 0xff) + 2 * sizeof(struct call *));
    pair[0] = pair[1] = &call;
    qsort((void *)pair, 2, sizeof(struct call *), hop_compare);
    return call.x;
}

EXPORT int hop_outer(node *callback, int *mark, int x)
{
    return hop_inner(callback, mark, x) ^ x;
}

static int keep(void *argument, const struct jitunwind_frame *frame)
{
    struct stack *stack = argument;
    stack->pcs[stack->depth++] = (void *)(uintptr_t)frame->pc;
    return 0;
}

static void observe(void *context, struct record *record)
{
    const struct jitunwind_walk_options options = {.struct_size = sizeof options,
                                                   .ucontext = context,
                                                   .on_frame = keep,
                                                   .argument = &record->walked,
                                                   .max_frames = DEEPEST};
    void *fast[DEEPEST];
    int depth = jitunwind_backtrace(context, fast, DEEPEST);
    record->marker = marker[CURRENT_NODE];
    record->end = jitunwind_walk(&options);
    record->fast_walk_agrees = depth == record->walked.depth;
    for (int i = 0; i < depth; i++)
        record->fast_walk_agrees &= fast[i] == record->walked.pcs[i];
    record->frame_pointers.depth =
        frame_pointer_walk(context, stack_top, record->frame_pointers.pcs, DEEPEST);
}

static void on_sample(int number, siginfo_t *info, void *context)
{
    if (stack_top && pthread_equal(pthread_self(), thread) && count < MOST_RECORDS) {
        observe(context, &records[count++]);
        /* The first round is mostly compilation. Its samples are checked too, but do not count
         * towards the number wanted. */
        wanted -= marker[IS_WARM];
        marker[STOP] = wanted <= 0 || count == MOST_RECORDS;
    }
    if (profiler.sa_handler != SIG_DFL)
        profiler.sa_sigaction(number, info, context);
}

EXPORT void *probe_thread(void *root)
{
    void *own_return = __builtin_return_address(0);
    entry = (struct stack){2,
                           {own_return, (void *)first_return_address((uintptr_t)own_return,
                                                                     __builtin_frame_address(0))}};
    const struct sigaction ours = {.sa_sigaction = on_sample, .sa_flags = SA_SIGINFO | SA_RESTART};
    thread = pthread_self();
    sigaction(SIGPROF, NULL, &profiler);
    if (wanted > 0 && profiler.sa_handler != SIG_DFL)
        sigaction(SIGPROF, &ours, NULL);
    else if (wanted > 0)
        thread_timer_start(on_sample, HERTZ);
    stack_top = (uintptr_t)__builtin_frame_address(0);
    ((node *)root)((int *)marker, 1);
    stack_top = 0;
    has_ended = true;
    return NULL;
}

/* Starts the tree. If `samples` is 0, the probe takes none, and the tree runs for ever for another
 * profiler to sample. */
EXPORT void probe_start(node *root, int samples)
{
    pthread_t created;
    wanted = samples;
    records = calloc(MOST_RECORDS, sizeof *records);
    if (!records || pthread_create(&created, NULL, probe_thread, (void *)root) != 0)
        abort();
}

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's names
static bool is_ours(void *pc)
{
    extern const char __ehdr_start[] __attribute__((visibility("hidden"))),
        _etext[] __attribute__((visibility("hidden")));
    return (const char *)pc >= __ehdr_start && (const char *)pc < _etext;
}
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)

static void print_stack(FILE *file, const struct stack *stack)
{
    (void)fputc('|', file);
    for (int i = 0; i < stack->depth; i++) {
        Dl_info found;
        bool is_named = is_ours(stack->pcs[i]) && dladdr((char *)stack->pcs[i] - (i > 0), &found) &&
                        found.dli_sname;
        (void)fprintf(file, " %p:%s", stack->pcs[i], is_named ? found.dli_sname : "");
    }
}

EXPORT int probe_is_warm(void)
{
    return marker[IS_WARM];
}

/* Returns 0 while the tree is still running. Afterwards, it writes the samples to a file. */
EXPORT int probe_finish(const char *path)
{
    FILE *file = has_ended ? fopen(path, "w") : NULL;
    if (!file)
        return has_ended;
    print_stack(file, &entry);
    for (const struct record *record = records; record < records + count; record++) {
        (void)fprintf(file, "\n%d %d %d", record->marker, record->end, record->fast_walk_agrees);
        print_stack(file, &record->walked);
        print_stack(file, &record->frame_pointers);
    }
    (void)fclose(file);
    (void)dprintf(STDOUT_FILENO, "CPU seconds: %.3f\n", (double)clock() / CLOCKS_PER_SEC);
    return 1;
}
