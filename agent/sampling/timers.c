#include "sampling/timers.h"

#include "sampling/latecomers.h"
#include "sampling/signals.h"
#include "sampling/threads.h"
#include "util/clock.h"
#include "util/kernel_timer.h"
#include "util/log.h"
#include "util/random.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum { BUCKETS = 1024 };

struct timer {
    struct timer *next;
    pid_t thread;
    int id;
    unsigned last_scan; /* that saw the thread */
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct timer *buckets[BUCKETS];
static int timer_signal; /* 0 while stopped */
static int64_t period;
static unsigned scan_number;
static unsigned scanned_edition; /* 0 before the first scan */

static bool arm(struct timer *timer)
{
    const struct kernel_event event = {.value = OUR_TIMERS,
                                       .signal_number = timer_signal,
                                       .notify = SIGEV_THREAD_ID,
                                       .thread = timer->thread};
    /* With a random phase, threads that use less than a period still get their share. */
    int64_t phase = 1 + (int64_t)((double)period * random_fraction());
    const struct itimerspec times = {timespec_of(period), timespec_of(phase)};
    if (!kernel_timer_create(thread_clock(timer->thread), &event, &timer->id)) {
        if (errno != EINVAL) /* which means that the thread has ended */
            LOG_ONCE(LOG_WARN, "some threads are not sampled: timer_create: %s", strerror(errno));
        return false;
    }
    if (!kernel_timer_set(timer->id, &times, NULL) && errno != ESRCH)
        LOG_ONCE(LOG_WARN, "some threads are not sampled: timer_settime: %s", strerror(errno));
    return true;
}

static void discard(struct timer **link)
{
    struct timer *timer = *link;
    *link = timer->next;
    kernel_timer_delete(timer->id);
    free(timer);
}

static bool is_running(const struct timer *timer)
{
    struct itimerspec times = {0};
    syscall(SYS_timer_gettime, timer->id, &times);
    return times.it_value.tv_sec != 0 || times.it_value.tv_nsec != 0;
}

/* Returns whether the thread had no timer, and has one now. */
static bool add(pid_t thread, bool is_new)
{
    bool was_armed = false;
    pthread_mutex_lock(&lock);
    struct timer **link = &buckets[thread % BUCKETS];
    while (*link && (*link)->thread != thread)
        link = &(*link)->next;
    struct timer *timer = *link;
    if (timer && is_new && !is_running(timer)) { /* the id of a thread that ended since the scan */
        discard(link);
        timer = NULL;
    }
    if (timer) {
        timer->last_scan = scan_number;
    } else if (timer_signal && (timer = malloc(sizeof *timer))) {
        *timer = (struct timer){*link, thread, 0, scan_number};
        was_armed = arm(timer);
        if (was_armed)
            *link = timer;
        else
            free(timer);
    }
    pthread_mutex_unlock(&lock);
    return was_armed;
}

void timers_add(pid_t thread)
{
    int saved_errno = errno;
    add(thread, true);
    errno = saved_errno;
}

static void discard_unseen(void)
{
    for (size_t i = 0; i < BUCKETS; i++) {
        for (struct timer **link = &buckets[i]; *link;) {
            /* The list may be older than a thread that was announced. */
            if ((*link)->last_scan != scan_number && (!timer_signal || !is_running(*link)))
                discard(link);
            else
                link = &(*link)->next;
        }
    }
}

/* A thread that was refused a timer before may have used more than the time since the last scan. */
static void make_up_for(pid_t thread, int64_t since_scan)
{
    int64_t used = now(thread_clock(thread));
    double periods = (double)(used < since_scan ? used : since_scan) / (double)period;
    latecomers_add(thread, (double)(int64_t)(periods + random_fraction()));
}

bool timers_scan(void)
{
    static size_t last_count;
    static int64_t scanned_at;
    struct thread_list list;
    pthread_mutex_lock(&lock);
    scan_number++; /* before the list is read, so that a thread announced meanwhile is kept */
    pthread_mutex_unlock(&lock);
    if (!threads_list(&list) || list.edition == scanned_edition)
        return false;
    int64_t time = now(CLOCK_MONOTONIC);
    for (size_t i = 0; i < list.count; i++) {
        if (add(list.ids[i], false) && scanned_edition)
            make_up_for(list.ids[i], time - scanned_at);
    }
    scanned_edition = list.edition;
    scanned_at = time;
    pthread_mutex_lock(&lock);
    discard_unseen();
    pthread_mutex_unlock(&lock);
    bool has_changed = list.count != last_count;
    last_count = list.count;
    return has_changed;
}

void timers_start(int signal_number, int64_t period_nanoseconds)
{
    pthread_mutex_lock(&lock);
    timer_signal = signal_number;
    period = period_nanoseconds;
    scanned_edition = 0;
    pthread_mutex_unlock(&lock);
}

void timers_stop(void)
{
    pthread_mutex_lock(&lock);
    timer_signal = 0;
    scan_number++;
    discard_unseen();
    pthread_mutex_unlock(&lock);
}
