#include "profile/wall.h"

#include "profile/sample_labels.h"
#include "sampling/blocked.h"
#include "sampling/threads.h"
#include "util/clock.h"

#include <stdlib.h>
#include <string.h>

enum { MOST_ATTEMPTS = 3 };

struct thread {
    pid_t id;
    int64_t cpu;     /* when the stack was taken, which is good while this stands still */
    int64_t blocked; /* time in that stack, not yet added */
    int64_t running; /* time that waits for a CPU sample */
    struct text locations;
    struct text labels;
};

static const char *const state_names[] = {[THREAD_RUNNING] = "running",
                                          [THREAD_WAITING] = "waiting",
                                          [THREAD_IN_IO] = "io",
                                          [THREAD_STALLED] = "stalled",
                                          [THREAD_UNKNOWN] = "unknown"};

static struct thread *threads; /* by ascending id */
static size_t thread_count;
static unsigned edition;

static void add_without_stack(struct window *window, enum thread_state state, const char *reason,
                              int64_t time)
{
    struct text labels = {0};
    uint32_t location = catalog_incomplete(&window->catalog, reason);
    sample_labels_add(&labels, window->settings, state_names[state], NULL, false);
    window_add(
        window, PROFILE_WALL,
        &(struct stack){&location, location != 0, labels.bytes, labels.length, {(double)time}});
    text_free(&labels);
}

static void leave_stack(struct window *window, struct thread *thread)
{
    const struct stack stack = {(const void *)thread->locations.bytes,
                                thread->locations.length / sizeof(uint32_t),
                                thread->labels.bytes,
                                thread->labels.length,
                                {(double)thread->blocked}};
    if (thread->blocked)
        window_add(window, PROFILE_WALL, &stack);
    text_free(&thread->locations);
    text_free(&thread->labels);
    thread->blocked = 0;
    thread->cpu = 0;
}

static void forget(struct window *window, struct thread *thread)
{
    leave_stack(window, thread);
    if (thread->running)
        add_without_stack(window, THREAD_RUNNING, "no sample", thread->running);
}

static void match_threads(struct window *window, const struct thread_list *list)
{
    struct thread *matched = calloc(list->count + 1, sizeof *matched);
    if (!matched)
        return;
    size_t old = 0;
    for (size_t i = 0; i < list->count; i++) {
        while (old < thread_count && threads[old].id < list->ids[i])
            forget(window, &threads[old++]);
        if (old < thread_count && threads[old].id == list->ids[i])
            matched[i] = threads[old++];
        matched[i].id = list->ids[i];
    }
    while (old < thread_count)
        forget(window, &threads[old++]);
    free(threads);
    threads = matched;
    thread_count = list->count;
    edition = list->edition;
}

static void enter_stack(struct window *window, struct thread *thread, enum thread_state state,
                        const struct sample *sample)
{
    uint32_t locations[DEEPEST_NAMED];
    size_t depth = window_name(window, sample, 1, locations);
    text_add_bytes(&thread->locations, locations, depth * sizeof *locations);
    sample_labels_add(&thread->labels, window->settings, state_names[state], &sample->context,
                      true);
}

static void sample_thread(struct window *window, struct thread *thread, int64_t elapsed)
{
    static struct sample sample;
    sample.kind = PROFILE_WALL;
    clockid_t clock = thread_clock(thread->id);
    int64_t cpu = now(clock);
    if (cpu && cpu == thread->cpu) {
        thread->blocked += elapsed;
        return;
    }
    leave_stack(window, thread);
    for (int attempt = 0; cpu && attempt < MOST_ATTEMPTS; attempt++) {
        enum thread_state state = blocked_sample(thread->id, &sample);
        int error = errno;
        int64_t before = cpu;
        if (state == THREAD_RUNNING)
            break;
        cpu = now(clock);
        if (cpu != before)
            continue;
        if (state == THREAD_UNKNOWN) {
            LOG_ONCE(LOG_WARN, "blocked threads have no stacks: /proc/self/task/*/syscall: %s",
                     strerror(error));
            add_without_stack(window, state, "no registers", elapsed);
        } else {
            enter_stack(window, thread, state, &sample);
            thread->cpu = cpu;
            thread->blocked = elapsed;
        }
        return;
    }
    if (cpu)
        thread->running += elapsed;
    else
        threads_doubt();
}

void wall_tick(struct window *window, int64_t elapsed)
{
    struct thread_list list;
    if (threads_list(&list) && list.edition != edition)
        match_threads(window, &list);
    for (size_t i = 0; i < thread_count; i++)
        sample_thread(window, &threads[i], elapsed);
}

static int compare(const void *id, const void *thread)
{
    return *(const pid_t *)id - ((const struct thread *)thread)->id;
}

void wall_add_running(struct window *window, const struct sample *sample, const struct stack *stack)
{
    struct thread *thread =
        threads ? bsearch(&sample->thread, threads, thread_count, sizeof *threads, compare) : NULL;
    if (!thread || !thread->running)
        return;
    struct text labels = {0};
    sample_labels_add(&labels, window->settings, state_names[THREAD_RUNNING], &sample->context,
                      true);
    window_add(window, PROFILE_WALL,
               &(struct stack){stack->locations,
                               stack->depth,
                               labels.bytes,
                               labels.length,
                               {(double)thread->running}});
    thread->running = 0;
    text_free(&labels);
}

void wall_settle(struct window *window, bool is_end)
{
    for (size_t i = 0; i < thread_count; i++)
        leave_stack(window, &threads[i]);
    if (is_end)
        match_threads(window, &(struct thread_list){0});
}
