#include "agent/session/session.h"

#include "agent/outputs/connection.h"
#include "agent/outputs/export.h"
#include "agent/runtimes/clr/com.h"
#include "agent/runtimes/clr/runtime.h"
#include "agent/runtimes/clr/subscription.h"
#include "agent/samplers/cpu/cpu.h"
#include "agent/samplers/wall/wall.h"
#include "agent/session/code_history.h"
#include "agent/session/own_threads.h"
#include "agent/session/stacks.h"
#include "agent/session/termination.h"
#include "agent/session/worker.h"
#include "base/clock.h"
#include "base/random.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define SHORTEST_WINDOW (50 * MILLISECOND)
#define UNTIMED_INTERVAL (250 * MILLISECOND)
#define FIRST_LOOK_FOR_LOCKS (100 * MILLISECOND) /* event sources have mostly been made by then */
#define STREAMED_WINDOW (500 * MILLISECOND)

enum { STALL_SECONDS = 5, LONGEST_END_SECONDS = 60, LONGEST_START_SECONDS = 60 };

/* By the monotonic clock. */
struct schedule {
    int64_t start;
    int64_t tick;
    int64_t hand_over; /* of a window to the command */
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

static bool needs_rounds(void)
{
    return settings->kinds & KIND_BIT(PROFILE_WALL) || subscription_misses_managed_locks();
}

/* At uneven intervals, or the ticks could fall in step with the application. */
static void tick(struct schedule *schedule)
{
    if (!needs_rounds()) {
        schedule->tick = INT64_MAX;
        return;
    }
    bool is_round_over = wall_visit_threads(&window);
    double pause = (0.5 + random_fraction()) * (double)window.profiles[PROFILE_WALL].period;
    schedule->tick = now(CLOCK_MONOTONIC) + (is_round_over ? (int64_t)pause : 0);
}

static void end_window(bool is_last)
{
    collect_rest(&window, is_last);
    export_window(&window);
    window_advance(&window);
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

/* While the command is not reading, the window stays open and goes on adding up. */
static void end_windows_that_are_due(struct schedule *schedule, int64_t time)
{
    bool is_period_over = time >= schedule->period;
    if (!is_period_over && time < schedule->hand_over)
        return;
    if (is_period_over)
        schedule->period = next_period(time);
    if (settings->collector.length)
        schedule->hand_over = time + STREAMED_WINDOW;
    if (settings->collector.length ? !connection_flush(0) : is_nameless(schedule, time))
        return;
    end_window(false);
    if (is_period_over)
        collect_end_period(&window);
}

static void take_turn(struct schedule *schedule)
{
    int64_t interval = settings->kinds & TIMED_KINDS ? cpu_tend() : UNTIMED_INTERVAL;
    int64_t due = earlier(earlier(schedule->end, schedule->tick),
                          earlier(schedule->hand_over, schedule->period));
    wait_for(&wake, earlier(interval, due - now(CLOCK_MONOTONIC)));
    collect_samples(&window);
    if (now(CLOCK_MONOTONIC) >= schedule->tick)
        tick(schedule);
    end_windows_that_are_due(schedule, now(CLOCK_MONOTONIC));
    enum termination termination = termination_pending();
    if (termination != TERMINATION_NONE) {
        end_window(true);
        export_flush(termination == TERMINATION_BY_CRASH);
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
        .start = start,
        .tick = settings->kinds & KIND_BIT(PROFILE_WALL) ? start : start + FIRST_LOOK_FOR_LOCKS,
        .hand_over = settings->collector.length ? start + STREAMED_WINDOW : INT64_MAX,
        .period = next_period(start),
        .end =
            settings->duration_seconds ? start + settings->duration_seconds * SECOND : INT64_MAX};
    while (!should_finish && now(CLOCK_MONOTONIC) < schedule.end && !connection_has_ended())
        take_turn(&schedule);
    collect_samples(&window);
    if (settings->kinds & TIMED_KINDS)
        cpu_settle(false); /* while the threads still have their timers */
    stop_sampling();
    end_window(true);
    export_flush(false);
    log_line(LOG_INFO, "%" PRIu64 " stacks were walked; %.3f ms in the signal handler",
             stacks_named(), (double)cpu_time_in_handler() / MILLISECOND);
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

bool session_start(const struct settings *given, bool is_whole_life)
{
    settings = given;
    sem_init(&wake, 0, 0);
    sem_init(&finished, 0, 0);
    window_start(&window, settings_window_options(settings));
    window.settings = settings;
    export_start(settings);
    samples_start(&wake, settings->labels_threads);
    if (settings->kinds & TIMED_KINDS &&
        !cpu_start(window.profiles[PROFILE_CPU].period, is_whole_life)) {
        log_line(LOG_ERROR, "not profiling: every signal that the agent could use has an owner");
        return false;
    }
    registered_keep_names(true);
    samples_enable(settings->kinds);
    subscription_start(settings);
    int error = thread_start(THREAD_WORKER, work);
    if (error) {
        subscription_cancel();
        stop_sampling();
        registered_keep_names(false);
        log_line(LOG_ERROR, "not profiling: cannot start a thread: %s", strerror(error));
        return false;
    }
    if (atomic_exchange(&owner, getpid()) == 0)
        (void)atexit(session_finish); /* native code may call exit without telling the runtime */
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
