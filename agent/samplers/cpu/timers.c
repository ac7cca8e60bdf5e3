#include "agent/samplers/cpu/timers.h"

#include "agent/samplers/cpu/kernel.h"
#include "agent/samplers/cpu/late_threads.h"
#include "agent/samplers/cpu/signals.h"
#include "agent/samplers/cpu/unsampled.h"
#include "agent/samplers/stacks/thread_stacks.h"
#include "agent/session/kernel_timer.h"
#include "agent/session/own_threads.h"
#include "agent/session/thread_list.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/random.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

/* The stack of a thread that has hardly run says nothing about how much of it the thread needs. */
#define WORK_BEFORE_JUDGING (5 * MILLISECOND)

enum { BUCKETS = 1024, NO_TIMER = -1, SHARE_FOR_OTHERS = 4 };

struct thread {
    struct thread *next;
    struct unsampled_thread identity;
    int timer;
    enum stack_room room;
    bool blocks_signal;
    bool has_had_timer;
    int64_t counted_until; /* the reading of its CPU clock that samples and causes add up to */
    unsigned last_scan;    /* that saw the thread */
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct thread *buckets[BUCKETS];
static int64_t thread_count;
static int64_t timer_count;
static int64_t queue_share; /* of the user's queued signals, what this process may use */
static int timer_signal;    /* 0 while stopped */
static int64_t period;
static int64_t kernel_tick;
static bool counts_user_time;
static unsigned scan_number;
static unsigned scanned_edition; /* 0 before the first scan */

static void measure_queue(void)
{
    struct signal_queue queue = kernel_signal_queue();
    int64_t used_by_others = queue.used > timer_count ? queue.used - timer_count : 0;
    queue_share = queue.limit - queue.limit / SHARE_FOR_OTHERS - used_by_others;
}

/* To suspend its threads, the runtime needs to queue a signal for each. Without, a GC hangs. */
static int64_t spare_timers(void)
{
    return queue_share - thread_count - timer_count;
}

static void warn_of_limit(void)
{
    LOG_ONCE(LOG_WARN, "some threads are not sampled: the limit on pending signals (ulimit -i) "
                       "leaves too few for the runtime");
}

static void disarm(struct thread *thread)
{
    if (thread->timer == NO_TIMER)
        return;
    kernel_timer_delete(thread->timer);
    thread->timer = NO_TIMER;
    thread->counted_until = now(thread_clock(thread->identity.id));
    timer_count--;
}

/* Threads may end faster than scans notice, and user-mode QEMU has only 32 timers. */
static bool create_timer(clockid_t clock, const struct kernel_event *event, int *timer)
{
    if (kernel_timer_create(clock, event, timer))
        return true;
    if (errno != EAGAIN)
        return false;
    for (size_t i = 0; i < BUCKETS; i++) {
        for (struct thread *thread = buckets[i]; thread; thread = thread->next) {
            if (thread->timer != NO_TIMER && !thread_exists(thread->identity.id))
                disarm(thread);
        }
    }
    return kernel_timer_create(clock, event, timer);
}

/* The kernel looks at a thread's timer only on the ticks that find the thread running. Each such
 * tick should have the same chance of a sample, the first one too, or a thread that lives for a
 * tick or two would get a fraction of its share. So the first expiry is a random number of whole
 * ticks away. */
static int64_t first_expiry(void)
{
    int64_t phase = (int64_t)((double)period * random_fraction());
    return 1 + phase - phase % kernel_tick;
}

static void arm(struct thread *thread)
{
    const struct kernel_event event = {.value = OUR_TIMERS,
                                       .signal_number = timer_signal,
                                       .notify = SIGEV_THREAD_ID,
                                       .thread = thread->identity.id};
    const struct itimerspec times = {timespec_of(period), timespec_of(first_expiry())};
    clockid_t clock = counts_user_time ? thread_user_clock(thread->identity.id)
                                       : thread_clock(thread->identity.id);
    int timer;
    if (spare_timers() <= 0) {
        warn_of_limit();
    } else if (!create_timer(clock, &event, &timer)) {
        if (errno != EINVAL) /* which means that the thread has ended */
            LOG_ONCE(LOG_WARN, "some threads are not sampled: timer_create: %s", strerror(errno));
    } else if (!kernel_timer_set(timer, &times, NULL)) {
        if (errno != ESRCH)
            LOG_ONCE(LOG_WARN, "some threads are not sampled: timer_settime: %s", strerror(errno));
        kernel_timer_delete(timer);
    } else {
        thread->timer = timer;
        thread->has_had_timer = true;
        timer_count++;
    }
}

static void give_back_timers(void)
{
    for (size_t i = 0; i < BUCKETS && timer_count > 0 && spare_timers() < 0; i++) {
        for (struct thread *thread = buckets[i]; thread && spare_timers() < 0;
             thread = thread->next)
            disarm(thread);
        warn_of_limit();
    }
}

static enum unsampled_cause cause_for(const struct thread *thread)
{
    if (thread->room != STACK_ROOMY)
        return thread->room == STACK_TIGHT ? UNSAMPLED_SMALL_STACK : UNSAMPLED_UNKNOWN_STACK;
    return thread->blocks_signal ? UNSAMPLED_SIGNAL_BLOCKED : UNSAMPLED_NO_TIMER;
}

static bool blocks_signal(const struct thread *thread)
{
    return timer_signal &&
           threads_signal_state(thread->identity.id, timer_signal) == SIGNAL_BLOCKED;
}

/* Returns whether the thread has run without a timer since the last call. */
static bool count_unsampled(struct thread *thread)
{
    int64_t used = thread->timer == NO_TIMER ? now(thread_clock(thread->identity.id)) : 0;
    if (used <= thread->counted_until)
        return false;
    threads_read_name(thread->identity.id, thread->identity.name);
    unsampled_add_to_thread(&thread->identity, cause_for(thread), used - thread->counted_until);
    thread->counted_until = used;
    if (thread->blocks_signal && timer_signal && !blocks_signal(thread)) {
        thread->blocks_signal = false;
        if (thread->has_had_timer) {
            arm(thread);
        } else { /* its stack was judged too long ago, so the next scan does that again */
            thread->room = STACK_UNKNOWN;
            threads_doubt();
        }
    }
    return true;
}

static struct thread **link_to(pid_t id)
{
    struct thread **link = &buckets[id % BUCKETS];
    while (*link && (*link)->identity.id != id)
        link = &(*link)->next;
    return link;
}

/* A new one's time counts from `untimed` nanoseconds ago. Returns NULL while stopped. */
static struct thread *find_or_add(pid_t id, int64_t untimed)
{
    struct thread **link = link_to(id);
    if (!*link && timer_signal && (*link = malloc(sizeof **link))) {
        int64_t used = now(thread_clock(id));
        **link = (struct thread){.identity.id = id,
                                 .timer = NO_TIMER,
                                 .counted_until = used > untimed ? used - untimed : 0};
        thread_count++;
    }
    if (*link)
        (*link)->last_scan = scan_number;
    return *link;
}

void timers_add(pid_t id)
{
    int saved_errno = errno;
    pthread_mutex_lock(&lock);
    struct thread *thread = thread_is_own(id) ? NULL : find_or_add(id, 0);
    if (thread) {
        disarm(thread); /* the timer may be that of a thread that had this id before */
        thread->room = STACK_ROOMY;
        thread->blocks_signal = false;
        arm(thread);
        give_back_timers();
    }
    pthread_mutex_unlock(&lock);
    errno = saved_errno;
}

/* With the lock. What the thread used before it had a timer goes to its first sample. */
static void arm_late(struct thread *thread)
{
    pid_t id = thread->identity.id;
    int64_t used = now(counts_user_time ? thread_user_clock(id) : thread_clock(id));
    double periods = (double)(used - thread->counted_until) / (double)period;
    int64_t late = periods > 0 ? (int64_t)(periods + random_fraction()) * period : 0;
    thread->blocks_signal = blocks_signal(thread);
    if (!thread->blocks_signal)
        arm(thread);
    if (thread->timer == NO_TIMER || !scanned_edition || !late)
        return;
    threads_read_name(id, thread->identity.name);
    latecomers_add(&thread->identity, late);
}

static void adopt(pid_t id, int64_t untimed)
{
    pthread_mutex_lock(&lock);
    bool is_too_young = !*link_to(id) && now(thread_clock(id)) < WORK_BEFORE_JUDGING;
    struct thread *thread = is_too_young ? NULL : find_or_add(id, untimed);
    bool is_unknown = thread && thread->room == STACK_UNKNOWN;
    pthread_mutex_unlock(&lock);
    /* Only the worker removes threads, so this one stays while the lock is not held. */
    enum stack_room room = is_unknown ? stack_room_of(id) : STACK_UNKNOWN;
    pthread_mutex_lock(&lock);
    if (thread && thread->room == STACK_UNKNOWN)
        thread->room = room;
    if (thread && thread->room == STACK_ROOMY && thread->timer == NO_TIMER &&
        !thread->blocks_signal)
        arm_late(thread);
    pthread_mutex_unlock(&lock);
}

/* Counts unsampled time, and forgets threads. Returns whether one without a timer has run. */
static bool sweep(bool was_listed)
{
    bool has_run = false;
    for (size_t i = 0; i < BUCKETS && (was_listed || timer_count < thread_count); i++) {
        for (struct thread **link = &buckets[i], *thread; (thread = *link);) {
            /* One of the agent's threads may have been listed before it knew its own id. */
            bool is_own = thread_is_own(thread->identity.id);
            has_run |= !is_own && count_unsampled(thread);
            /* The list may be older than a thread that was announced. */
            if (timer_signal && !is_own &&
                (!was_listed || thread->last_scan == scan_number ||
                 thread_exists(thread->identity.id))) {
                link = &thread->next;
                continue;
            }
            disarm(thread);
            *link = thread->next;
            free(thread);
            thread_count--;
        }
    }
    return has_run;
}

bool timers_scan(void)
{
    static size_t last_count;
    static int64_t scanned_at;
    struct thread_list list = {.count = last_count};
    pthread_mutex_lock(&lock);
    scan_number++; /* before the list is read, so that a thread announced meanwhile is kept */
    pthread_mutex_unlock(&lock);
    bool has_list = threads_list(&list);
    bool is_new = has_list && list.edition != scanned_edition;
    if (is_new) {
        int64_t time = now(CLOCK_MONOTONIC);
        stack_room_forget();
        for (size_t i = 0; i < list.count; i++)
            adopt(list.ids[i], scanned_edition ? time - scanned_at : 0);
        scanned_edition = list.edition;
        scanned_at = time;
    }
    pthread_mutex_lock(&lock);
    bool is_busy = sweep(is_new || !has_list) || list.count != last_count;
    if (is_new) {
        measure_queue();
        give_back_timers();
    }
    pthread_mutex_unlock(&lock);
    last_count = list.count;
    return is_busy;
}

void timers_note_sample(pid_t id, int64_t nanoseconds)
{
    pthread_mutex_lock(&lock);
    struct thread *thread = *link_to(id);
    if (thread && thread->timer != NO_TIMER)
        thread->counted_until += nanoseconds;
    pthread_mutex_unlock(&lock);
}

/* Such a thread loses its timer. Otherwise all of the missed periods would arrive at once, and be
 * charged to the code that unblocks the signal. */
static int64_t count_if_blocker(struct thread *thread, int64_t missing)
{
    int64_t behind = now(thread_clock(thread->identity.id)) - thread->counted_until;
    if (thread->timer == NO_TIMER || behind < 2 * (period + kernel_tick) || !blocks_signal(thread))
        return 0;
    int64_t counted = behind < missing ? behind : missing;
    disarm(thread);
    thread->blocks_signal = true;
    threads_read_name(thread->identity.id, thread->identity.name);
    unsampled_add_to_thread(&thread->identity, UNSAMPLED_SIGNAL_BLOCKED, counted);
    return counted;
}

void timers_find_blockers(int64_t missing)
{
    for (size_t i = 0; i < BUCKETS && missing > period; i++) {
        pthread_mutex_lock(&lock);
        for (struct thread *thread = buckets[i]; thread; thread = thread->next)
            missing -= count_if_blocker(thread, missing);
        pthread_mutex_unlock(&lock);
    }
}

void timers_start(int signal_number, int64_t period_nanoseconds)
{
    pthread_mutex_lock(&lock);
    timer_signal = signal_number;
    period = period_nanoseconds;
    kernel_tick = kernel_tick_length();
    counts_user_time = kernel_timers_interrupt_calls();
    scanned_edition = 0;
    measure_queue();
    pthread_mutex_unlock(&lock);
}

void timers_stop(void)
{
    pthread_mutex_lock(&lock);
    timer_signal = 0;
    sweep(true);
    pthread_mutex_unlock(&lock);
}
