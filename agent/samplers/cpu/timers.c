#include "agent/samplers/cpu/timers.h"

#include "agent/samplers/cpu/kernel.h"
#include "agent/samplers/cpu/signals.h"
#include "base/clock.h"
#include "base/kernel_timer.h"
#include "base/log.h"
#include "base/process.h"
#include "base/random.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

/* The stack of a thread that has hardly run says nothing about how much of it the thread needs. */
#define WORK_BEFORE_JUDGING (5 * MILLISECOND)

enum { NO_TIMER = -1, SHARE_FOR_OTHERS = 4 };

struct timed_thread {
    struct timed_thread *next;
    struct thread_identity identity;
    int timer;
    enum stack_room room;
    bool blocks_signal;
    bool has_had_timer;
    int64_t counted_until; /* the reading of its CPU clock that samples and causes add up to */
    unsigned last_scan;    /* that saw the thread */
};

static void measure_queue(struct timers *timers)
{
    struct signal_queue queue = kernel_signal_queue();
    int64_t used_by_others =
        queue.used > timers->timer_count ? queue.used - timers->timer_count : 0;
    timers->queue_share = queue.limit - queue.limit / SHARE_FOR_OTHERS - used_by_others;
}

/* Returns how many more timers may be made. To suspend its threads, the runtime must be able to
 * queue a signal for each of them, or a garbage collection hangs. */
static int64_t spare_timers(struct timers *timers)
{
    return timers->queue_share - timers->thread_count - timers->timer_count;
}

static void warn_of_limit(void)
{
    LOG_ONCE(LOG_WARN, "some threads are not sampled: the limit on pending signals (ulimit -i) "
                       "leaves too few for the runtime");
}

static void disarm(struct timers *timers, struct timed_thread *thread)
{
    if (thread->timer == NO_TIMER)
        return;
    kernel_timer_delete(thread->timer);
    thread->timer = NO_TIMER;
    thread->counted_until = now(thread_clock(thread->identity.id));
    timers->timer_count--;
}

/* Threads may end faster than scans notice, and user-mode QEMU has only 32 timers. */
static bool create_timer(struct timers *timers, clockid_t clock, const struct kernel_event *event,
                         int *timer)
{
    if (kernel_timer_create(clock, event, timer))
        return true;
    if (errno != EAGAIN)
        return false;
    for (size_t i = 0; i < TIMER_BUCKETS; i++) {
        for (struct timed_thread *thread = timers->buckets[i]; thread; thread = thread->next) {
            if (thread->timer != NO_TIMER && !thread_exists(thread->identity.id))
                disarm(timers, thread);
        }
    }
    return kernel_timer_create(clock, event, timer);
}

/* The kernel looks at a thread's timer only on the ticks that find the thread running. Each such
 * tick should have the same chance of a sample, the first one too, or a thread that lives for a
 * tick or two would get a fraction of its share. So the first expiry is a random number of whole
 * ticks away. */
static int64_t first_expiry(struct timers *timers)
{
    int64_t phase = (int64_t)((double)timers->period * random_fraction());
    return 1 + phase - phase % timers->kernel_tick;
}

static void arm(struct timers *timers, struct timed_thread *thread)
{
    const struct kernel_event event = {.value = OUR_TIMERS,
                                       .signal_number = timers->timer_signal,
                                       .notify = SIGEV_THREAD_ID,
                                       .thread = thread->identity.id};
    const struct itimerspec times = {timespec_of(timers->period),
                                     timespec_of(first_expiry(timers))};
    clockid_t clock = timers->counts_user_time ? thread_user_clock(thread->identity.id)
                                               : thread_clock(thread->identity.id);
    int timer;
    if (spare_timers(timers) <= 0) {
        warn_of_limit();
    } else if (!create_timer(timers, clock, &event, &timer)) {
        if (errno != EINVAL) /* which means that the thread has ended */
            LOG_ONCE(LOG_WARN, "some threads are not sampled: timer_create: %s", strerror(errno));
    } else if (!kernel_timer_set(timer, &times, NULL)) {
        if (errno != ESRCH)
            LOG_ONCE(LOG_WARN, "some threads are not sampled: timer_settime: %s", strerror(errno));
        kernel_timer_delete(timer);
    } else {
        thread->timer = timer;
        thread->has_had_timer = true;
        timers->timer_count++;
    }
}

static void give_back_timers(struct timers *timers)
{
    for (size_t i = 0; i < TIMER_BUCKETS && timers->timer_count > 0 && spare_timers(timers) < 0;
         i++) {
        for (struct timed_thread *thread = timers->buckets[i]; thread && spare_timers(timers) < 0;
             thread = thread->next)
            disarm(timers, thread);
        warn_of_limit();
    }
}

static enum unsampled_cause cause_for(const struct timed_thread *thread)
{
    if (thread->room != STACK_ROOMY)
        return thread->room == STACK_TIGHT ? UNSAMPLED_SMALL_STACK : UNSAMPLED_UNKNOWN_STACK;
    return thread->blocks_signal ? UNSAMPLED_SIGNAL_BLOCKED : UNSAMPLED_NO_TIMER;
}

/* A thread that blocks SIGSEGV may have entered the runtime's handler before that masked our
 * signal. fault_mask.h says why it must not get one there. */
static bool blocks_signal(struct timers *timers, const struct timed_thread *thread)
{
    pid_t id = thread->identity.id;
    return timers->timer_signal &&
           (thread_signal_state(id, timers->timer_signal) == SIGNAL_BLOCKED ||
            (timers->ledger->signal->fault_mask.masked &&
             thread_signal_state(id, SIGSEGV) == SIGNAL_BLOCKED));
}

/* Returns whether the thread has run without a timer since the last call. */
static bool count_unsampled(struct timers *timers, struct timed_thread *thread)
{
    int64_t used = thread->timer == NO_TIMER ? now(thread_clock(thread->identity.id)) : 0;
    if (used <= thread->counted_until)
        return false;
    thread_read_name(thread->identity.id, thread->identity.name);
    ledger_add(timers->ledger, &thread->identity, cause_for(thread), used - thread->counted_until);
    thread->counted_until = used;
    if (thread->blocks_signal && timers->timer_signal && !blocks_signal(timers, thread)) {
        thread->blocks_signal = false;
        if (thread->has_had_timer) {
            arm(timers, thread);
        } else { /* its stack was judged too long ago, so the next scan does that again */
            thread->room = STACK_UNKNOWN;
            thread_list_invalidate(timers->list);
        }
    }
    return true;
}

static struct timed_thread **link_to(struct timers *timers, pid_t id)
{
    struct timed_thread **link = &timers->buckets[id % TIMER_BUCKETS];
    while (*link && (*link)->identity.id != id)
        link = &(*link)->next;
    return link;
}

/* A new thread's time counts from `untimed` nanoseconds ago. Returns NULL while stopped. */
static struct timed_thread *find_or_add(struct timers *timers, pid_t id, int64_t untimed)
{
    struct timed_thread **link = link_to(timers, id);
    if (!*link && timers->timer_signal && (*link = malloc(sizeof **link))) {
        int64_t used = now(thread_clock(id));
        **link = (struct timed_thread){.identity.id = id,
                                       .timer = NO_TIMER,
                                       .counted_until = used > untimed ? used - untimed : 0};
        timers->thread_count++;
    }
    if (*link)
        (*link)->last_scan = timers->scan_number;
    return *link;
}

void timers_add(struct timers *timers, pid_t id)
{
    int saved_errno = errno;
    pthread_mutex_lock(&timers->lock);
    struct timed_thread *thread =
        own_threads_include(timers->own_threads, id) ? NULL : find_or_add(timers, id, 0);
    if (thread) {
        disarm(timers, thread); /* the timer may be that of a thread that had this id before */
        thread->room = STACK_ROOMY;
        thread->blocks_signal = false;
        arm(timers, thread);
        give_back_timers(timers);
    }
    pthread_mutex_unlock(&timers->lock);
    errno = saved_errno;
}

/* The caller holds the lock. What the thread used before it had a timer goes to its first sample.
 */
static void arm_late(struct timers *timers, struct timed_thread *thread)
{
    pid_t id = thread->identity.id;
    int64_t used = now(timers->counts_user_time ? thread_user_clock(id) : thread_clock(id));
    double periods = (double)(used - thread->counted_until) / (double)timers->period;
    int64_t late = periods > 0 ? (int64_t)(periods + random_fraction()) * timers->period : 0;
    thread->blocks_signal = blocks_signal(timers, thread);
    if (!thread->blocks_signal)
        arm(timers, thread);
    if (thread->timer == NO_TIMER || !timers->scanned_edition || !late)
        return;
    thread_read_name(id, thread->identity.name);
    late_threads_add(timers->ledger, &thread->identity, late);
}

/* Gives a thread that a scan has found a timer, if its stack has room for a signal. */
static void examine(struct timers *timers, pid_t id, int64_t untimed)
{
    pthread_mutex_lock(&timers->lock);
    bool is_too_young = !*link_to(timers, id) && now(thread_clock(id)) < WORK_BEFORE_JUDGING;
    struct timed_thread *thread = is_too_young ? NULL : find_or_add(timers, id, untimed);
    bool is_unknown = thread && thread->room == STACK_UNKNOWN;
    pthread_mutex_unlock(&timers->lock);
    /* Only the worker removes threads, so this one stays while the lock is not held. */
    enum stack_room room = is_unknown ? thread_stacks_room(&timers->stacks, id) : STACK_UNKNOWN;
    pthread_mutex_lock(&timers->lock);
    if (thread && thread->room == STACK_UNKNOWN)
        thread->room = room;
    if (thread && thread->room == STACK_ROOMY && thread->timer == NO_TIMER &&
        !thread->blocks_signal)
        arm_late(timers, thread);
    pthread_mutex_unlock(&timers->lock);
}

/* Counts the time of threads that have no timer, and forgets those that have ended. Returns whether
 * one without a timer has run. */
static bool sweep(struct timers *timers, bool was_listed)
{
    bool has_run = false;
    for (size_t i = 0;
         i < TIMER_BUCKETS && (was_listed || timers->timer_count < timers->thread_count); i++) {
        for (struct timed_thread **link = &timers->buckets[i], *thread; (thread = *link);) {
            /* One of the agent's threads may have been listed before it knew its own id. */
            bool is_own = own_threads_include(timers->own_threads, thread->identity.id);
            has_run |= !is_own && count_unsampled(timers, thread);
            /* The list may be older than a thread that was announced. */
            if (timers->timer_signal && !is_own &&
                (!was_listed || thread->last_scan == timers->scan_number ||
                 thread_exists(thread->identity.id))) {
                link = &thread->next;
                continue;
            }
            disarm(timers, thread);
            *link = thread->next;
            free(thread);
            timers->thread_count--;
        }
    }
    return has_run;
}

bool timers_scan(struct timers *timers)
{
    pthread_mutex_lock(&timers->lock);
    /* This comes before the list is read, so that a thread announced meanwhile is kept. */
    timers->scan_number++;
    pthread_mutex_unlock(&timers->lock);
    bool has_list = thread_list_update(timers->list, timers->own_threads);
    size_t count = has_list ? timers->list->ids.count : timers->last_count;
    bool is_new = has_list && timers->list->edition != timers->scanned_edition;
    if (is_new) {
        int64_t time = now(CLOCK_MONOTONIC);
        thread_stacks_invalidate(&timers->stacks);
        for (size_t i = 0; i < timers->list->ids.count; i++)
            examine(timers, timers->list->ids.items[i],
                    timers->scanned_edition ? time - timers->scanned_at : 0);
        timers->scanned_edition = timers->list->edition;
        timers->scanned_at = time;
    }
    pthread_mutex_lock(&timers->lock);
    bool is_busy = sweep(timers, is_new || !has_list) || count != timers->last_count;
    if (is_new) {
        measure_queue(timers);
        give_back_timers(timers);
    }
    pthread_mutex_unlock(&timers->lock);
    timers->last_count = count;
    return is_busy;
}

void timers_note_sample(struct timers *timers, pid_t id, int64_t nanoseconds)
{
    pthread_mutex_lock(&timers->lock);
    struct timed_thread *thread = *link_to(timers, id);
    if (thread && thread->timer != NO_TIMER)
        thread->counted_until += nanoseconds;
    pthread_mutex_unlock(&timers->lock);
}

/* A thread that blocks the signal loses its timer. Otherwise all of the missed periods would arrive
 * at once, and be charged to the code that unblocks the signal. */
static int64_t count_if_blocker(struct timers *timers, struct timed_thread *thread, int64_t missing)
{
    int64_t behind = now(thread_clock(thread->identity.id)) - thread->counted_until;
    if (thread->timer == NO_TIMER || behind < 2 * (timers->period + timers->kernel_tick) ||
        !blocks_signal(timers, thread))
        return 0;
    int64_t counted = behind < missing ? behind : missing;
    disarm(timers, thread);
    thread->blocks_signal = true;
    thread_read_name(thread->identity.id, thread->identity.name);
    ledger_add(timers->ledger, &thread->identity, UNSAMPLED_SIGNAL_BLOCKED, counted);
    return counted;
}

void timers_find_blockers(struct timers *timers, int64_t missing)
{
    for (size_t i = 0; i < TIMER_BUCKETS && missing > timers->period; i++) {
        pthread_mutex_lock(&timers->lock);
        for (struct timed_thread *thread = timers->buckets[i]; thread; thread = thread->next)
            missing -= count_if_blocker(timers, thread, missing);
        pthread_mutex_unlock(&timers->lock);
    }
}

void timers_init(struct timers *timers, struct ledger *ledger, struct thread_list *list,
                 const struct own_threads *own_threads)
{
    *timers = (struct timers){.ledger = ledger, .list = list, .own_threads = own_threads};
    pthread_mutex_init(&timers->lock, NULL);
}

void timers_start(struct timers *timers, int signal_number, int64_t period_nanoseconds)
{
    pthread_mutex_lock(&timers->lock);
    timers->timer_signal = signal_number;
    timers->period = period_nanoseconds;
    timers->kernel_tick = kernel_tick_length();
    timers->counts_user_time = kernel_timers_interrupt_calls();
    timers->scanned_edition = 0;
    measure_queue(timers);
    pthread_mutex_unlock(&timers->lock);
}

void timers_stop(struct timers *timers)
{
    pthread_mutex_lock(&timers->lock);
    timers->timer_signal = 0;
    sweep(timers, true);
    pthread_mutex_unlock(&timers->lock);
}
