#include "agent/samplers/wall/wall.h"

#include "agent/samplers/wall/blocked.h"
#include "agent/session/sample_labels.h"
#include "agent/settings/settings.h"
#include "base/clock.h"
#include "base/random.h"

#include <stdlib.h>
#include <string.h>

#define LONGEST_STRETCH (20 * MILLISECOND)

#define FIRST_LOOK_FOR_LOCKS (100 * MILLISECOND) /* event sources have mostly been made by then */

enum { MOST_ATTEMPTS = 3, MOST_EXTRA_INSPECTIONS = 32 };

/* A named stack, and the time that it has earned and that has not been added yet. */
struct held_stack {
    struct VECTOR(uint32_t) locations;
    struct text labels;
    int64_t time;
    int64_t until;     /* when that time ended, by the monotonic clock, or 0 for now */
    size_t lock_frame; /* one more than the index of the frame that waits for a lock, or 0 */
    bool is_counted;   /* that wait has been counted in the lock profile */
};

struct wall_thread {
    pid_t id;
    uint64_t top;         /* see blocked_sample */
    int64_t inspected_at; /* 0 before the first inspection */
    bool is_busy;         /* it has had a CPU sample since its last inspection */
    bool is_followed;     /* its last inspection counted time, and it has not been seen to end */
    int64_t cpu;          /* when `blocked` was walked, which is good while this stands still */
    struct held_stack blocked;
    struct held_stack running; /* its last CPU sample; the time waits for the next */
};

static const char *const state_names[] = {[THREAD_RUNNING] = "running",
                                          [THREAD_WAITING] = "waiting",
                                          [THREAD_IN_IO] = "io",
                                          [THREAD_STALLED] = "stalled",
                                          [THREAD_UNKNOWN] = "unknown"};

struct wall_sampler {
    struct sampler sampler;
    struct session *session;
    struct window *window;
    struct wall_thread *threads; /* by ascending id */
    size_t thread_count;
    unsigned edition;       /* of the session's list of threads that they were matched with */
    size_t next_to_inspect; /* 0 between rounds */
    int64_t next_round_at;
    int64_t round_started_at;
    int64_t between_rounds;
    int reading_error; /* why a blocked thread could not be walked, or 0 */
    struct blocked_reader reader;
    struct sample scratch;
};

static void add_time(struct wall_sampler *wall, struct held_stack *held)
{
    const struct stack stack = {held->locations.items,
                                held->locations.count,
                                held->labels.bytes,
                                held->labels.length,
                                {(double)held->time}};
    if (held->time > 0 && session_takes(wall->session, PROFILE_WALL))
        window_add_at(wall->window, PROFILE_WALL, &stack, held->until);
    if (held->time > 0 && held->lock_frame) {
        LOG_ONCE(LOG_WARN, "the application has EventSource switched off, so waits for a managed "
                           "lock are sampled, and lock_count misses the short ones");
        window_add_at(wall->window, PROFILE_LOCK,
                      &(struct stack){stack.locations + held->lock_frame - 1,
                                      stack.depth - held->lock_frame + 1,
                                      stack.labels,
                                      stack.labels_size,
                                      {!held->is_counted, (double)held->time}},
                      held->until);
        held->is_counted = true;
    }
    held->time = 0;
}

static void empty(struct held_stack *held)
{
    vector_free(&held->locations);
    text_free(&held->labels);
    held->lock_frame = 0;
    held->is_counted = false;
}

static const char *unreported_lock_frame(struct wall_sampler *wall)
{
    return wall->session->runtime->unreported_lock_frame(wall->session->runtime);
}

static bool stands_in_for_lock_events(struct wall_sampler *wall)
{
    return queue_wanted_kinds(&wall->session->agent->queue) & KIND_BIT(PROFILE_LOCK) &&
           unreported_lock_frame(wall);
}

static void find_lock_frame(struct wall_sampler *wall, const struct catalog *catalog,
                            struct held_stack *held)
{
    const uint32_t *locations = held->locations.items;
    const char *wait = unreported_lock_frame(wall);
    for (size_t i = 0; wait && i < held->locations.count; i++) {
        if (!strcmp(catalog_stable_name(catalog, locations[i]), wait))
            held->lock_frame = i + 1;
    }
}

static void set_stack(struct wall_sampler *wall, struct held_stack *held, enum thread_state state,
                      const struct sample *sample, const uint32_t *locations, size_t depth)
{
    empty(held);
    for (size_t i = 0; i < depth; i++)
        vector_add(&held->locations, locations[i]);
    if (held->locations.failed)
        vector_free(&held->locations);
    sample_labels_add(wall->session, &held->labels, state_names[state], &sample->labels, true);
    sample_labels_add_thread(wall->session, &held->labels, sample->thread, sample->thread_name);
}

static void add_without_stack(struct wall_sampler *wall, pid_t id, enum thread_state state,
                              const char *reason, int64_t time)
{
    char name[LONGEST_THREAD_NAME] = "";
    uint32_t location = catalog_incomplete(&wall->window->catalog, reason);
    struct held_stack held = {.time = time};
    if (wall->session->settings->labels_threads)
        thread_read_name(id, name);
    if (location)
        vector_add(&held.locations, location);
    sample_labels_add(wall->session, &held.labels, state_names[state], NULL, false);
    sample_labels_add_thread(wall->session, &held.labels, id, name);
    add_time(wall, &held);
    empty(&held);
}

/* If no further CPU sample will come, the waiting time goes to the last one. */
static void add_to_last_sample(struct wall_sampler *wall, struct wall_thread *thread)
{
    if (thread->running.locations.count > 0)
        add_time(wall, &thread->running);
    else if (thread->running.time > 0)
        add_without_stack(wall, thread->id, THREAD_RUNNING, "no sample", thread->running.time);
    thread->running.time = 0;
}

static struct held_stack *last_seen(struct wall_thread *thread)
{
    return thread->cpu ? &thread->blocked : &thread->running;
}

/* Time that no inspection will follow goes to what the thread was last seen doing. */
static void extend_last_inspection(struct wall_thread *thread, int64_t time)
{
    if (!thread->is_followed)
        return;
    last_seen(thread)->time += time;
    last_seen(thread)->until = thread->inspected_at + time;
}

/* The thread ended at some time since its last inspection, so it gets half of that time. */
static void note_end(struct wall_thread *thread, int64_t since_inspection)
{
    extend_last_inspection(thread, since_inspection / 2);
    thread->is_followed = false;
}

static void forget(struct wall_sampler *wall, struct wall_thread *thread)
{
    note_end(thread, wall->round_started_at - thread->inspected_at);
    add_time(wall, &thread->blocked);
    add_to_last_sample(wall, thread);
    empty(&thread->blocked);
    empty(&thread->running);
}

/* Brings our threads into line with a new list. */
static void match_threads(struct wall_sampler *wall, const struct thread_list *list)
{
    struct wall_thread *matched = calloc(list->ids.count + 1, sizeof *matched);
    if (!matched)
        return;
    size_t old = 0;
    for (size_t i = 0; i < list->ids.count; i++) {
        while (old < wall->thread_count && wall->threads[old].id < list->ids.items[i])
            forget(wall, &wall->threads[old++]);
        if (old < wall->thread_count && wall->threads[old].id == list->ids.items[i])
            matched[i] = wall->threads[old++];
        matched[i].id = list->ids.items[i];
    }
    while (old < wall->thread_count)
        forget(wall, &wall->threads[old++]);
    free(wall->threads);
    wall->threads = matched;
    wall->thread_count = list->ids.count;
    wall->edition = list->edition;
}

/* The stack is good only if the thread's CPU clock stood still while it was read. */
static void inspect(struct wall_sampler *wall, struct wall_thread *thread, int64_t elapsed)
{
    struct sample *sample = &wall->scratch;
    uint32_t locations[DEEPEST_NAMED];
    sample->kind = PROFILE_WALL;
    clockid_t clock = thread_clock(thread->id);
    int64_t cpu = now(clock);
    if (!cpu) {
        note_end(thread, elapsed);
        thread_list_invalidate(&wall->session->threads);
        return;
    }
    thread->is_followed = true;
    if (cpu == thread->cpu) {
        thread->blocked.time += elapsed;
        return;
    }
    add_time(wall, &thread->blocked);
    thread->cpu = 0;
    for (int attempt = 0; cpu && attempt < MOST_ATTEMPTS; attempt++) {
        enum thread_state state;
        bool has_stack = blocked_sample(&wall->reader, thread->id, &thread->top, &state, sample);
        int error = errno;
        int64_t before = cpu;
        cpu = now(clock);
        if (state == THREAD_RUNNING && (!has_stack || cpu != before))
            break;
        if (cpu != before)
            continue;
        if (has_stack) {
            runnable_remember(&wall->reader.runnable, sample);
            set_stack(wall, &thread->blocked, state, sample, locations,
                      stacks_name(wall->session, sample, 1, locations));
            stacks_count(wall->session, PROFILE_WALL, sample);
            if (stands_in_for_lock_events(wall))
                find_lock_frame(wall, &wall->window->catalog, &thread->blocked);
            thread->cpu = cpu;
            thread->blocked.time = elapsed;
        } else {
            wall->reading_error = error;
            thread->is_followed = false;
            add_without_stack(wall, thread->id, state, "no registers", elapsed);
        }
        return;
    }
    thread->running.time += elapsed;
}

static void start_round(struct wall_sampler *wall, int64_t time)
{
    struct thread_list *list = &wall->session->threads;
    wall->between_rounds = wall->round_started_at ? time - wall->round_started_at : 0;
    wall->round_started_at = time;
    if (thread_list_update(list, &wall->session->agent->threads) && list->edition != wall->edition)
        match_threads(wall, list);
}

/* A new thread started at some time between the last two lists. */
static void inspect_at(struct wall_sampler *wall, struct wall_thread *thread, int64_t time)
{
    int64_t since = thread->inspected_at ? thread->inspected_at
                                         : wall->round_started_at - wall->between_rounds / 2;
    if (!own_threads_include(&wall->session->agent->threads, thread->id) &&
        (queue_wanted_kinds(&wall->session->agent->queue) & KIND_BIT(PROFILE_WALL) ||
         stands_in_for_lock_events(wall)))
        inspect(wall, thread, time - since);
    else
        thread->is_followed = false;
    last_seen(thread)->until = time;
    thread->inspected_at = time;
    thread->is_busy = false;
}

static bool is_overdue(struct wall_sampler *wall, const struct wall_thread *thread, int64_t time)
{
    return time - thread->inspected_at > 2 * wall->window->profiles[PROFILE_WALL].period;
}

/* A round over a thousand threads can take seconds on a slow machine. The errors of so many average
 * out, but those of the few that compute would not, so they are inspected in between. */
static void inspect_busy_threads(struct wall_sampler *wall, int64_t time)
{
    for (size_t i = 0, inspections = 0;
         i < wall->thread_count && inspections < MOST_EXTRA_INSPECTIONS; i++) {
        if (wall->threads[i].is_busy &&
            time - wall->threads[i].inspected_at > wall->window->profiles[PROFILE_WALL].period) {
            inspect_at(wall, &wall->threads[i], time);
            inspections++;
        }
    }
}

/* Goes on with the round, or starts one. It stops after some milliseconds, so that the queue of
 * samples is not neglected, and returns whether the round is over. */
static bool inspect_threads(struct wall_sampler *wall)
{
    int64_t start = now(CLOCK_MONOTONIC);
    thread_stacks_invalidate(&wall->reader.stacks);
    if (wall->next_to_inspect == 0)
        start_round(wall, start);
    else
        inspect_busy_threads(wall, start);
    while (wall->next_to_inspect < wall->thread_count) {
        int64_t time = now(CLOCK_MONOTONIC);
        inspect_at(wall, &wall->threads[wall->next_to_inspect++], time);
        if (time - start > LONGEST_STRETCH && wall->next_to_inspect < wall->thread_count)
            return false;
    }
    wall->next_to_inspect = 0;
    return true;
}

static int compare(const void *id, const void *thread)
{
    return *(const pid_t *)id - ((const struct wall_thread *)thread)->id;
}

/* A CPU sample gets the time that its thread has been running. */
static void take(struct sampler *sampler, const struct sample *sample, const struct stack *stack)
{
    struct wall_sampler *wall = (struct wall_sampler *)sampler;
    if (sample->kind != PROFILE_CPU)
        return;
    struct wall_thread *thread = wall->threads
                                     ? bsearch(&sample->thread, wall->threads, wall->thread_count,
                                               sizeof *wall->threads, compare)
                                     : NULL;
    runnable_remember(&wall->reader.runnable, sample);
    if (!thread || !(session_takes(wall->session, PROFILE_WALL)))
        return;
    int64_t time = now(CLOCK_MONOTONIC);
    /* The thread has only now begun to compute, so its next inspection must not stand for the time
     * before. */
    if (wall->next_to_inspect > 0 && !thread->is_busy && thread->cpu &&
        is_overdue(wall, thread, time)) {
        extend_last_inspection(thread, time - thread->inspected_at);
        thread->inspected_at = time;
    }
    thread->is_busy = true;
    set_stack(wall, &thread->running, THREAD_RUNNING, sample, stack->locations, stack->depth);
    if (thread->running.time > 0)
        stacks_count(wall->session, PROFILE_WALL, sample);
    add_time(wall, &thread->running);
}

/* Adds the time that has built up. In the last window, that includes time that has no stack. */
static void close_window(struct sampler *sampler, bool is_last)
{
    struct wall_sampler *wall = (struct wall_sampler *)sampler;
    if (wall->reading_error && session_takes(wall->session, PROFILE_WALL))
        LOG_ONCE(LOG_WARN, "blocked threads have no stacks: /proc/self/task/*/syscall: %s",
                 strerror(wall->reading_error));
    if (wall->reading_error && is_last && unreported_lock_frame(wall))
        LOG_ONCE(LOG_WARN, "the lock profile lacks waits for managed locks: the application has "
                           "EventSource switched off, and blocked threads cannot be read");
    int64_t time = now(CLOCK_MONOTONIC);
    for (size_t i = 0; i < wall->thread_count; i++) {
        if (is_last && wall->threads[i].is_followed) {
            int64_t since_inspection = time - wall->threads[i].inspected_at;
            if (thread_exists(wall->threads[i].id))
                extend_last_inspection(&wall->threads[i], since_inspection);
            else
                note_end(&wall->threads[i], since_inspection);
            wall->threads[i].inspected_at = time;
        }
        add_time(wall, &wall->threads[i].blocked);
        if (is_last)
            add_to_last_sample(wall, &wall->threads[i]);
    }
}

static bool move_stack(struct held_stack *held, struct catalog *catalog, const struct catalog *old)
{
    if (stacks_move(held->locations.items, held->locations.count, catalog, old))
        return true;
    empty(held);
    return false;
}

static void move_stacks(struct sampler *sampler, const struct catalog *old)
{
    struct wall_sampler *wall = (struct wall_sampler *)sampler;
    struct catalog *catalog = &wall->window->catalog;
    for (size_t i = 0; i < wall->thread_count; i++) {
        move_stack(&wall->threads[i].running, catalog, old);
        if (!move_stack(&wall->threads[i].blocked, catalog, old))
            wall->threads[i].cpu = 0;
    }
}

/* Rounds come at uneven intervals, or they could fall in step with the application. */
static int64_t poll_threads(struct sampler *sampler)
{
    struct wall_sampler *wall = (struct wall_sampler *)sampler;
    if (now(CLOCK_MONOTONIC) < wall->next_round_at)
        return wall->next_round_at;
    if (!session_takes(wall->session, PROFILE_WALL) && !unreported_lock_frame(wall)) {
        /* The application may switch a type on later, and the time until then is not to count. */
        if (wall->thread_count)
            match_threads(wall, &(struct thread_list){0});
        wall->next_to_inspect = 0;
        wall->round_started_at = 0;
        return INT64_MAX;
    }
    bool is_round_over = inspect_threads(wall);
    double pause = (0.5 + random_fraction()) * (double)wall->window->profiles[PROFILE_WALL].period;
    return wall->next_round_at = now(CLOCK_MONOTONIC) + (is_round_over ? (int64_t)pause : 0);
}

static void destroy(struct sampler *sampler)
{
    struct wall_sampler *wall = (struct wall_sampler *)sampler;
    for (size_t i = 0; i < wall->thread_count; i++) {
        empty(&wall->threads[i].blocked);
        empty(&wall->threads[i].running);
    }
    thread_stacks_invalidate(&wall->reader.stacks);
    leaf_cache_free(&wall->reader.leaves);
    runnable_free(&wall->reader.runnable);
    free(wall->threads);
    free(wall);
}

bool wall_sampler_add(struct session *session)
{
    struct wall_sampler *wall = session_allocate(sizeof *wall);
    if (!wall)
        return false;
    wall->sampler = (struct sampler){.poll = poll_threads,
                                     .take = take,
                                     .close_window = close_window,
                                     .move_stacks = move_stacks,
                                     .destroy = destroy};
    wall->session = session;
    wall->window = &session->window;
    wall->reader.agent = session->agent;
    if (!session_takes(session, PROFILE_WALL))
        wall->next_round_at = now(CLOCK_MONOTONIC) + FIRST_LOOK_FOR_LOCKS;
    session_add_sampler(session, &wall->sampler);
    return true;
}
