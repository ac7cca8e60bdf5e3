#include "session.h"

#include "clr/com.h"
#include "clr/runtime.h"
#include "clr/subscription.h"
#include "export/connection.h"
#include "export/export.h"
#include "profile/collect.h"
#include "profile/registered.h"
#include "profile/wall.h"
#include "sampling/cpu.h"
#include "sampling/termination.h"
#include "util/clock.h"
#include "util/random.h"
#include "util/thread.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define SHORTEST_WINDOW (50 * MILLISECOND)
#define UNTIMED_INTERVAL (250 * MILLISECOND)
#define TIMED_KINDS (KIND_BIT(PROFILE_CPU) | KIND_BIT(PROFILE_WALL))

enum { STALL_SECONDS = 5, LONGEST_END_SECONDS = 60, LONGEST_START_SECONDS = 60 };

/* By the monotonic clock. */
struct schedule {
    int64_t start;
    int64_t last_tick;
    int64_t tick;
    int64_t period;
    int64_t end;
};

static const struct settings *settings;
static struct window window;
static sem_t wake;
static sem_t finished;
static atomic_bool should_finish;
static _Atomic pid_t owner; /* 0 unless the worker has started */

/* On a multiple of the period by the calendar, as the server's other clients are. */
static int64_t next_period(int64_t time)
{
    int64_t period = settings->period_seconds * SECOND;
    int64_t left = period - now(CLOCK_REALTIME) % period;
    return time + (left < SHORTEST_WINDOW ? left + period : left);
}

/* At uneven intervals, or the ticks could fall in step with the application. */
static void tick(struct schedule *schedule, int64_t time)
{
    if (samples_wanted() & KIND_BIT(PROFILE_WALL))
        wall_tick(&window, time - schedule->last_tick);
    schedule->last_tick = time;
    schedule->tick = settings->kinds & KIND_BIT(PROFILE_WALL)
                         ? time + (int64_t)((0.5 + random_fraction()) *
                                            (double)window.profiles[PROFILE_WALL].period)
                         : INT64_MAX;
}

static void end_window(bool is_end)
{
    collect_rest(&window, is_end);
    export_window(&window);
    collect_next(&window);
}

static int64_t earlier(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

/* A window that ended now would be filed under another service than the later ones. */
static bool is_nameless(const struct schedule *schedule, int64_t time)
{
    return !runtime_has_application() && time - schedule->start < LONGEST_START_SECONDS * SECOND;
}

static void take_turn(struct schedule *schedule)
{
    int64_t interval = settings->kinds & TIMED_KINDS ? cpu_tend() : UNTIMED_INTERVAL;
    int64_t due = earlier(schedule->end, earlier(schedule->tick, schedule->period));
    wait_for(&wake, earlier(interval, due - now(CLOCK_MONOTONIC)));
    int64_t time = now(CLOCK_MONOTONIC);
    if (time >= schedule->tick)
        tick(schedule, time);
    collect_samples(&window);
    if (time >= schedule->period) {
        schedule->period = next_period(time);
        if (!is_nameless(schedule, time))
            end_window(false);
    }
    if (termination_is_pending()) {
        end_window(false);
        export_flush();
        termination_proceed();
    }
}

static void stop_sampling(void)
{
    samples_enable(0);
    cpu_stop();
}

static void work(void)
{
    int64_t start = now(CLOCK_MONOTONIC);
    struct schedule schedule = {
        start, start, start, next_period(start),
        settings->duration_seconds ? start + settings->duration_seconds * SECOND : INT64_MAX};
    while (!should_finish && now(CLOCK_MONOTONIC) < schedule.end && !connection_has_ended())
        take_turn(&schedule);
    stop_sampling();
    end_window(true);
    export_flush();
    log_line(LOG_INFO, "%" PRIu64 " stacks were walked; %.3f ms in the signal handler",
             window.walks, (double)cpu_time_in_handler() / MILLISECOND);
    registered_keep_names(false);
    termination_stop();
    if (!should_finish) { /* the application goes on */
        collect_stop(&window);
        export_stop();
        subscription_stop();
    }
    sem_post(&finished);
    connection_close(); /* last, since another session may then start */
}

bool session_start(const struct settings *given)
{
    settings = given;
    sem_init(&wake, 0, 0);
    sem_init(&finished, 0, 0);
    window_start(&window, settings);
    export_start(settings);
    samples_start(&wake);
    if (settings->kinds & TIMED_KINDS && !cpu_start(window.profiles[PROFILE_CPU].period)) {
        log_line(LOG_ERROR, "not profiling: every signal that the agent could use has an owner");
        return false;
    }
    registered_keep_names(true);
    samples_enable(settings->kinds);
    int error = thread_start(THREAD_WORKER, work);
    if (error) {
        stop_sampling();
        registered_keep_names(false);
        log_line(LOG_ERROR, "not profiling: cannot start a thread: %s", strerror(error));
        return false;
    }
    if (atomic_exchange(&owner, getpid()) == 0)
        (void)atexit(session_finish); /* native code may call exit without telling the runtime */
    subscription_start(settings);
    termination_start(&wake, clr_info->slots);
    log_line(LOG_INFO, "version %s is sampling at %u Hz", jitunwind_version(), settings->hertz);
    return true;
}

void session_finish(void)
{
    if (owner != getpid() || atomic_exchange(&should_finish, true))
        return;
    sem_post(&wake);
    subscription_cancel();
    /* The worker may need a lock that an exiting thread holds, or a disk that does not answer. */
    clockid_t clock = thread_clock(thread_id_of(THREAD_WORKER));
    int64_t deadline = now(CLOCK_MONOTONIC) + LONGEST_END_SECONDS * SECOND;
    int64_t used;
    do {
        used = now(clock);
        if (wait_for(&finished, STALL_SECONDS * SECOND))
            return;
    } while (now(clock) != used && now(CLOCK_MONOTONIC) < deadline);
    log_line(LOG_ERROR, "gave up on the profile: no progress in %d seconds, or no end in %d",
             STALL_SECONDS, LONGEST_END_SECONDS);
}
