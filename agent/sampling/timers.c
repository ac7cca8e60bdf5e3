#include "sampling/timers.h"

#include "sampling/kernel.h"
#include "sampling/latecomers.h"
#include "sampling/signals.h"
#include "sampling/stack_room.h"
#include "sampling/threads.h"
#include "sampling/unsampled.h"
#include "util/clock.h"
#include "util/kernel_timer.h"
#include "util/log.h"
#include "util/random.h"
#include "util/thread.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

enum { BUCKETS = 1024, NO_TIMER = -1, SHARE_FOR_OTHERS = 4 };

struct thread {
    struct thread *next;
    pid_t id;
    int timer;
    enum stack_room room;
    int64_t counted_until; /* without a timer: its CPU clock, when its time was last counted */
    unsigned last_scan;    /* that saw the thread */
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct thread *buckets[BUCKETS];
static int64_t thread_count;
static int64_t timer_count;
static int64_t queue_share; /* of the user's queued signals, what this process may use */
static int timer_signal;    /* 0 while stopped */
static int64_t period;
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

static void arm(struct thread *thread)
{
    const struct kernel_event event = {.value = OUR_TIMERS,
                                       .signal_number = timer_signal,
                                       .notify = SIGEV_THREAD_ID,
                                       .thread = thread->id};
    /* With a random phase, threads that use less than a period still get their share. */
    int64_t phase = 1 + (int64_t)((double)period * random_fraction());
    const struct itimerspec times = {timespec_of(period), timespec_of(phase)};
    clockid_t clock = counts_user_time ? thread_user_clock(thread->id) : thread_clock(thread->id);
    int timer;
    if (spare_timers() <= 0) {
        warn_of_limit();
    } else if (!kernel_timer_create(clock, &event, &timer)) {
        if (errno != EINVAL) /* which means that the thread has ended */
            LOG_ONCE(LOG_WARN, "some threads are not sampled: timer_create: %s", strerror(errno));
    } else if (!kernel_timer_set(timer, &times, NULL)) {
        if (errno != ESRCH)
            LOG_ONCE(LOG_WARN, "some threads are not sampled: timer_settime: %s", strerror(errno));
        kernel_timer_delete(timer);
    } else {
        thread->timer = timer;
        timer_count++;
    }
}

static void disarm(struct thread *thread)
{
    if (thread->timer == NO_TIMER)
        return;
    kernel_timer_delete(thread->timer);
    thread->timer = NO_TIMER;
    thread->counted_until = now(thread_clock(thread->id));
    timer_count--;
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

/* Returns whether the thread has run since the last call. */
static bool count_unsampled(struct thread *thread)
{
    int64_t used = thread->timer == NO_TIMER ? now(thread_clock(thread->id)) : 0;
    if (used <= thread->counted_until)
        return false;
    unsampled_add(thread->room == STACK_ROOMY   ? UNSAMPLED_NO_TIMER
                  : thread->room == STACK_TIGHT ? UNSAMPLED_SMALL_STACK
                                                : UNSAMPLED_UNKNOWN_STACK,
                  used - thread->counted_until);
    thread->counted_until = used;
    return true;
}

/* A new one's time counts from `untimed` nanoseconds ago. Returns NULL while stopped. */
static struct thread *find_or_add(pid_t id, int64_t untimed)
{
    struct thread **link = &buckets[id % BUCKETS];
    while (*link && (*link)->id != id)
        link = &(*link)->next;
    if (!*link && timer_signal && (*link = malloc(sizeof **link))) {
        int64_t used = now(thread_clock(id));
        **link = (struct thread){
            .id = id, .timer = NO_TIMER, .counted_until = used > untimed ? used - untimed : 0};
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
    struct thread *thread = find_or_add(id, 0);
    if (thread) {
        disarm(thread); /* the timer may be that of a thread that had this id before */
        thread->room = STACK_ROOMY;
        arm(thread);
        give_back_timers();
    }
    pthread_mutex_unlock(&lock);
    errno = saved_errno;
}

/* What a thread used before it had a timer goes to its first sample. */
static void adopt(pid_t id, int64_t untimed)
{
    pthread_mutex_lock(&lock);
    struct thread *thread = find_or_add(id, untimed);
    bool is_unknown = thread && thread->room == STACK_UNKNOWN;
    pthread_mutex_unlock(&lock);
    /* Only the worker removes threads, so this one stays while the lock is not held. */
    enum stack_room room = is_unknown ? stack_room_of(id) : STACK_UNKNOWN;
    pthread_mutex_lock(&lock);
    if (thread && thread->room == STACK_UNKNOWN)
        thread->room = room;
    if (thread && thread->room == STACK_ROOMY && thread->timer == NO_TIMER) {
        clockid_t clock = counts_user_time ? thread_user_clock(id) : thread_clock(id);
        double periods = (double)(now(clock) - thread->counted_until) / (double)period;
        arm(thread);
        if (thread->timer != NO_TIMER && scanned_edition)
            latecomers_add(id, (double)(int64_t)(periods + random_fraction()));
    }
    pthread_mutex_unlock(&lock);
}

/* Counts unsampled time, and forgets threads. Returns whether one without a timer has run. */
static bool sweep(bool was_listed)
{
    bool has_run = false;
    for (size_t i = 0; i < BUCKETS && (was_listed || timer_count < thread_count); i++) {
        for (struct thread **link = &buckets[i], *thread; (thread = *link);) {
            has_run |= count_unsampled(thread);
            /* The list may be older than a thread that was announced. */
            if (timer_signal &&
                (!was_listed || thread->last_scan == scan_number || thread_exists(thread->id))) {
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
        for (size_t i = 0; i < list.count; i++)
            adopt(list.ids[i], scanned_edition ? time - scanned_at : 0);
        stack_room_forget();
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

void timers_start(int signal_number, int64_t period_nanoseconds)
{
    pthread_mutex_lock(&lock);
    timer_signal = signal_number;
    period = period_nanoseconds;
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
