#include "agent/samplers/wall/wall.h"

#include "agent/runtimes/clr/subscription.h"
#include "agent/samplers/stacks/thread_stacks.h"
#include "agent/samplers/wall/blocked.h"
#include "agent/samplers/wall/runnable.h"
#include "agent/session/own_threads.h"
#include "agent/session/sample_labels.h"
#include "agent/session/stacks.h"
#include "agent/settings/settings.h"
#include "base/clock.h"

#include <stdlib.h>
#include <string.h>

#define LONGEST_STRETCH (20 * MILLISECOND)

#define MANAGED_LOCK_WAIT "System.Threading!Lock.TryEnterSlow"

enum { MOST_ATTEMPTS = 3, MOST_EXTRA_VISITS = 32 };

/* A named stack, and the time that it has earned and that has not been added yet. */
struct place {
    struct text locations;
    struct text labels;
    int64_t time;
    size_t lock_frame; /* plus one: that of MANAGED_LOCK_WAIT, if the lock profile needs it */
    bool is_counted;   /* as a wait in the lock profile */
};

struct thread {
    pid_t id;
    uint64_t top;       /* see blocked_sample */
    int64_t visited_at; /* 0 before the first visit */
    bool is_busy;       /* it has had a CPU sample since its last visit */
    bool is_followed;   /* its last visit counted time, and it has not been seen to end */
    int64_t cpu;        /* when `blocked` was walked, which is good while this stands still */
    struct place blocked;
    struct place running; /* its last CPU sample; the time waits for the next */
};

static const char *const state_names[] = {[THREAD_RUNNING] = "running",
                                          [THREAD_WAITING] = "waiting",
                                          [THREAD_IN_IO] = "io",
                                          [THREAD_STALLED] = "stalled",
                                          [THREAD_UNKNOWN] = "unknown"};

static struct thread *threads; /* by ascending id */
static size_t thread_count;
static unsigned edition;
static size_t next_to_visit; /* 0 between rounds */
static int64_t round_started_at;
static int64_t between_rounds;
static int reading_error; /* why a blocked thread could not be walked, or 0 */

static size_t depth_of(const struct place *place)
{
    return place->locations.length / sizeof(uint32_t);
}

static void add_time(struct window *window, struct place *place)
{
    const struct stack stack = {(const void *)place->locations.bytes,
                                depth_of(place),
                                place->labels.bytes,
                                place->labels.length,
                                {(double)place->time}};
    if (place->time > 0 && window->settings->kinds & KIND_BIT(PROFILE_WALL))
        window_add(window, PROFILE_WALL, &stack);
    if (place->time > 0 && place->lock_frame) {
        LOG_ONCE(LOG_WARN, "the application has EventSource switched off, so waits for a managed "
                           "lock are sampled, and lock_count misses the short ones");
        window_add(window, PROFILE_LOCK,
                   &(struct stack){stack.locations + place->lock_frame - 1,
                                   stack.depth - place->lock_frame + 1,
                                   stack.labels,
                                   stack.labels_size,
                                   {!place->is_counted, (double)place->time}});
        place->is_counted = true;
    }
    place->time = 0;
}

static void empty(struct place *place)
{
    text_free(&place->locations);
    text_free(&place->labels);
    place->lock_frame = 0;
    place->is_counted = false;
}

static bool stands_in_for_lock_events(void)
{
    return samples_wanted() & KIND_BIT(PROFILE_LOCK) && subscription_misses_managed_locks();
}

static void find_lock_frame(const struct catalog *catalog, struct place *place)
{
    const uint32_t *locations = (const void *)place->locations.bytes;
    for (size_t i = 0; i < depth_of(place); i++) {
        if (!strcmp(catalog_text(catalog, catalog_location_name(catalog, locations[i])),
                    MANAGED_LOCK_WAIT))
            place->lock_frame = i + 1;
    }
}

static void set_stack(struct window *window, struct place *place, enum thread_state state,
                      const struct sample *sample, const uint32_t *locations, size_t depth)
{
    empty(place);
    text_add_bytes(&place->locations, locations, depth * sizeof *locations);
    sample_labels_add(&place->labels, window->settings, state_names[state], &sample->context, true);
    sample_labels_add_thread(&place->labels, window->settings, sample->thread, sample->thread_name);
}

static void add_without_stack(struct window *window, pid_t id, enum thread_state state,
                              const char *reason, int64_t time)
{
    char name[LONGEST_THREAD_NAME] = "";
    uint32_t location = catalog_incomplete(&window->catalog, reason);
    struct place place = {.time = time};
    if (window->settings->labels_threads)
        threads_read_name(id, name);
    text_add_bytes(&place.locations, &location, location ? sizeof location : 0);
    sample_labels_add(&place.labels, window->settings, state_names[state], NULL, false);
    sample_labels_add_thread(&place.labels, window->settings, id, name);
    add_time(window, &place);
    empty(&place);
}

/* For when no next CPU sample will come. */
static void add_to_last_sample(struct window *window, struct thread *thread)
{
    if (depth_of(&thread->running) > 0)
        add_time(window, &thread->running);
    else if (thread->running.time > 0)
        add_without_stack(window, thread->id, THREAD_RUNNING, "no sample", thread->running.time);
    thread->running.time = 0;
}

/* For time that no visit will follow. */
static void extend_last_visit(struct thread *thread, int64_t time)
{
    if (thread->is_followed)
        (thread->cpu ? &thread->blocked : &thread->running)->time += time;
}

/* It ended at some time since its last visit. */
static void note_end(struct thread *thread, int64_t since_visit)
{
    extend_last_visit(thread, since_visit / 2);
    thread->is_followed = false;
}

static void forget(struct window *window, struct thread *thread)
{
    note_end(thread, round_started_at - thread->visited_at);
    add_time(window, &thread->blocked);
    add_to_last_sample(window, thread);
    empty(&thread->blocked);
    empty(&thread->running);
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

static void visit(struct window *window, struct thread *thread, int64_t elapsed)
{
    static struct sample sample;
    uint32_t locations[DEEPEST_NAMED];
    sample.kind = PROFILE_WALL;
    clockid_t clock = thread_clock(thread->id);
    int64_t cpu = now(clock);
    if (!cpu) {
        note_end(thread, elapsed);
        threads_doubt();
        return;
    }
    thread->is_followed = true;
    if (cpu == thread->cpu) {
        thread->blocked.time += elapsed;
        return;
    }
    add_time(window, &thread->blocked);
    thread->cpu = 0;
    for (int attempt = 0; cpu && attempt < MOST_ATTEMPTS; attempt++) {
        enum thread_state state;
        bool has_stack = blocked_sample(thread->id, &thread->top, &state, &sample);
        int error = errno;
        int64_t before = cpu;
        cpu = now(clock);
        if (state == THREAD_RUNNING && (!has_stack || cpu != before))
            break;
        if (cpu != before)
            continue;
        if (has_stack) {
            runnable_remember(&sample);
            set_stack(window, &thread->blocked, state, &sample, locations,
                      stacks_name(window, &sample, 1, locations));
            stacks_count(&window->profiles[PROFILE_WALL], &sample);
            if (stands_in_for_lock_events())
                find_lock_frame(&window->catalog, &thread->blocked);
            thread->cpu = cpu;
            thread->blocked.time = elapsed;
        } else {
            reading_error = error;
            thread->is_followed = false;
            add_without_stack(window, thread->id, state, "no registers", elapsed);
        }
        return;
    }
    thread->running.time += elapsed;
}

static void start_round(struct window *window, int64_t time)
{
    struct thread_list list;
    between_rounds = round_started_at ? time - round_started_at : 0;
    round_started_at = time;
    if (threads_list(&list) && list.edition != edition)
        match_threads(window, &list);
}

/* A new thread started at some time between the last two lists. */
static void visit_at(struct window *window, struct thread *thread, int64_t time)
{
    int64_t since = thread->visited_at ? thread->visited_at : round_started_at - between_rounds / 2;
    if (!thread_is_own(thread->id) &&
        (samples_wanted() & KIND_BIT(PROFILE_WALL) || stands_in_for_lock_events()))
        visit(window, thread, time - since);
    else
        thread->is_followed = false;
    thread->visited_at = time;
    thread->is_busy = false;
}

static bool is_overdue(const struct window *window, const struct thread *thread, int64_t time)
{
    return time - thread->visited_at > 2 * window->profiles[PROFILE_WALL].period;
}

/* A round over a thousand threads can take seconds on a slow machine. The errors of so many average
 * out, but those of the few that compute would not, so they are visited in between. */
static void visit_busy_threads(struct window *window, int64_t time)
{
    for (size_t i = 0, visits = 0; i < thread_count && visits < MOST_EXTRA_VISITS; i++) {
        if (threads[i].is_busy &&
            time - threads[i].visited_at > window->profiles[PROFILE_WALL].period) {
            visit_at(window, &threads[i], time);
            visits++;
        }
    }
}

bool wall_visit_threads(struct window *window)
{
    int64_t start = now(CLOCK_MONOTONIC);
    stack_room_forget();
    if (next_to_visit == 0)
        start_round(window, start);
    else
        visit_busy_threads(window, start);
    while (next_to_visit < thread_count) {
        int64_t time = now(CLOCK_MONOTONIC);
        visit_at(window, &threads[next_to_visit++], time);
        if (time - start > LONGEST_STRETCH && next_to_visit < thread_count)
            return false;
    }
    next_to_visit = 0;
    return true;
}

static int compare(const void *id, const void *thread)
{
    return *(const pid_t *)id - ((const struct thread *)thread)->id;
}

void wall_add_running(struct window *window, const struct sample *sample, const struct stack *stack)
{
    struct thread *thread =
        threads ? bsearch(&sample->thread, threads, thread_count, sizeof *threads, compare) : NULL;
    runnable_remember(sample);
    if (!thread || !(window->settings->kinds & KIND_BIT(PROFILE_WALL)))
        return;
    int64_t time = now(CLOCK_MONOTONIC);
    /* It has only now begun to compute, so its next visit must not stand for the time before. */
    if (next_to_visit > 0 && !thread->is_busy && thread->cpu && is_overdue(window, thread, time)) {
        extend_last_visit(thread, time - thread->visited_at);
        thread->visited_at = time;
    }
    thread->is_busy = true;
    set_stack(window, &thread->running, THREAD_RUNNING, sample, stack->locations, stack->depth);
    if (thread->running.time > 0)
        stacks_count(&window->profiles[PROFILE_WALL], sample);
    add_time(window, &thread->running);
}

void wall_settle(struct window *window, bool is_last)
{
    if (reading_error && window->settings->kinds & KIND_BIT(PROFILE_WALL))
        LOG_ONCE(LOG_WARN, "blocked threads have no stacks: /proc/self/task/*/syscall: %s",
                 strerror(reading_error));
    if (reading_error && is_last && subscription_misses_managed_locks())
        LOG_ONCE(LOG_WARN, "the lock profile lacks waits for managed locks: the application has "
                           "EventSource switched off, and blocked threads cannot be read");
    int64_t time = now(CLOCK_MONOTONIC);
    for (size_t i = 0; i < thread_count; i++) {
        if (is_last && threads[i].is_followed) {
            int64_t since_visit = time - threads[i].visited_at;
            if (thread_exists(threads[i].id))
                extend_last_visit(&threads[i], since_visit);
            else
                note_end(&threads[i], since_visit);
            threads[i].visited_at = time;
        }
        add_time(window, &threads[i].blocked);
        if (is_last)
            add_to_last_sample(window, &threads[i]);
    }
}

static bool move_place(struct place *place, struct catalog *catalog, const struct catalog *old)
{
    if (stacks_move((void *)place->locations.bytes, depth_of(place), catalog, old))
        return true;
    empty(place);
    return false;
}

void wall_move_stacks(struct catalog *catalog, const struct catalog *old)
{
    for (size_t i = 0; i < thread_count; i++) {
        move_place(&threads[i].running, catalog, old);
        if (!move_place(&threads[i].blocked, catalog, old))
            threads[i].cpu = 0;
    }
}

void wall_forget_all(void)
{
    for (size_t i = 0; i < thread_count; i++) {
        empty(&threads[i].blocked);
        empty(&threads[i].running);
    }
    runnable_forget_all();
    free(threads);
    threads = NULL;
    thread_count = next_to_visit = 0;
    round_started_at = 0;
    edition = 0;
}
