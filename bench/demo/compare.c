/* The native half of the demo. It samples the main thread alongside the agent, until a sample lands
 * in the method Tax at a point where a frame-pointer walk goes wrong. It then prints that sample as
 * three unwinders see it. */
#include "load_unwinder.h"
#include "machine.h"
#include "thread_timer.h"

#include <jitunwind.h>
#include <limits.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>

#define EXPORT __attribute__((visibility("default")))

enum { STOCK, FRAME_POINTERS, JITUNWIND, VIEWS };
enum { DEEPEST = 64, SHOWN = 7, LONGEST_NAME = 128, MOST_SAMPLES = 1000, HERTZ = 99 };

static struct view {
    const char *file;
    const struct unwinder *unwinder;
    int depth;
    void *pcs[DEEPEST];
} views[VIEWS] = {{.file = "stock_step"}, {.file = "frame_pointers"}, {.file = "jitunwind"}};

static volatile int samples;
static volatile sig_atomic_t is_caught;

static void look(struct view *view, ucontext_t *context)
{
    view->depth = view->unwinder->walk(context, view->pcs, DEEPEST);
}

static void on_sample(int number, siginfo_t *info, void *context)
{
    char name[LONGEST_NAME];
    (void)number;
    (void)info;
    if (!is_caught &&
        jitunwind_lookup((void *)CONTEXT_PC((ucontext_t *)context), NULL, name, sizeof name) == 0) {
        look(&views[FRAME_POINTERS], context);
        look(&views[JITUNWIND], context);
        bool differ = views[FRAME_POINTERS].pcs[1] != views[JITUNWIND].pcs[1];
        is_caught = (differ && strstr(name, "Tax")) || ++samples == MOST_SAMPLES;
        if (is_caught)
            look(&views[STOCK], context);
    }
}

EXPORT void compare_start(const char *folder)
{
    struct jitunwind_stats stats = {.struct_size = sizeof stats};
    pthread_attr_t attributes;
    void *stack;
    size_t size;
    pthread_getattr_np(pthread_self(), &attributes);
    pthread_attr_getstack(&attributes, &stack, &size);
    for (struct view *view = views; view < views + VIEWS; view++) {
        char path[PATH_MAX];
        (void)snprintf(path, sizeof path, "%s/%s.so", folder, view->file);
        view->unwinder = load_unwinder(path);
        if (view->unwinder->prepare)
            view->unwinder->prepare((uintptr_t)stack + size - 2 * sizeof(void *));
        look(view, NULL); /* some unwinders allocate on their first walk */
    }
    if (jitunwind_get_stats(&stats) != 0 || stats.methods == 0) {
        (void)fputs("the agent is not running\n", stderr);
        exit(EXIT_FAILURE);
    }
    thread_timer_start(on_sample, HERTZ);
}

static void print_frame(const char *pc)
{
    char name[LONGEST_NAME];
    Dl_info native;
    if (jitunwind_lookup(pc, NULL, name, sizeof name) == 0)
        printf("    %s\n", name);
    else if (dladdr(pc, &native) && strrchr(native.dli_fname, '/'))
        printf("    %s+0x%tx\n", strrchr(native.dli_fname, '/') + 1,
               pc - (const char *)native.dli_fbase);
    else
        printf("    %p\n", (const void *)pc);
}

/* Returns 0 until there is a sample to show. */
EXPORT int compare_print(void)
{
    for (const struct view *view = views; is_caught && view < views + VIEWS; view++) {
        printf("\n%s: %d frames\n", view->unwinder->name, view->depth);
        for (int i = 0; i < view->depth && i < SHOWN; i++)
            print_frame((const char *)view->pcs[i] - (i > 0));
        if (view->depth > SHOWN)
            printf("    ...\n");
    }
    (void)fflush(stdout);
    return is_caught;
}
