#include "agent/session/worker.h"

#include "agent/session/sample_labels.h"
#include "base/clock.h"
#include "base/random.h"
#include "profile/model/limits.h"

#include <inttypes.h>

#define SHORTEST_WINDOW (50 * MILLISECOND)
#define UNTIMED_INTERVAL (250 * MILLISECOND)
#define LONGEST_WAIT_FOR_NAME (60 * SECOND)
#define BETWEEN_LOSS_REPORTS (60 * SECOND)
/* Until new code has been registered, walks through it rest on guesses. So the worker looks for it
 * more often for a while after it has found some. */
#define WHILE_CODE_CHANGES (20 * MILLISECOND)
#define CODE_SETTLES (200 * MILLISECOND)

enum { MOST_NAME_BYTES_KEPT = 3 << 20 };

/* The times are by the monotonic clock, and INT64_MAX is never. */
struct worker {
    struct session *session;
    int64_t start;
    int64_t end;
    int64_t period_end;
    int64_t phase; /* how far periods are from the calendar's */
    int64_t short_window_end;
    int64_t short_window_length; /* 0 unless an output needs windows shorter than the period */
    uint64_t losses_reported;
    int64_t quiet_until;
};

static int64_t earlier(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

static void add_sample(void *argument, const struct sample *sample)
{
    struct session *session = argument;
    uint32_t locations[DEEPEST_NAMED];
    struct text labels = {0};
    sample_labels_add(session, &labels, NULL, &sample->labels, true);
    sample_labels_add_thread(session, &labels, sample->thread, sample->thread_name);
    struct stack stack = {
        locations, 0, labels.bytes, labels.length, {sample->values[0], sample->values[1]}};
    CALL_EACH(session->samplers, weigh, sample, stack.values);
    stack.depth =
        stacks_name(session, sample, samples_counted_as(sample->kind, stack.values[0]), locations);
    if (sample->is_wanted) {
        window_add_at(&session->window, sample->kind, &stack, sample->time);
        stacks_count(session, sample->kind, sample);
    }
    CALL_EACH(session->samplers, take, sample, &stack);
    text_free(&labels);
}

void worker_collect(struct session *session)
{
    struct agent *agent = session->agent;
    libraries_update(&session->libraries);
    if (session->runtime->update_code && session->runtime->update_code(session->runtime)) {
        intern_free(&session->frames.known);
        session->code_changed_at = now(CLOCK_MONOTONIC);
    }
    queue_drain(&agent->queue, add_sample, session);
    for (struct gc_pause pause; pauses_take(&agent->pauses, &pause);)
        window_add_pause(&session->window, pause.start, pause.end);
    code_history_expire(&agent->code);
    libraries_forget_unloaded(&session->libraries);
    for (enum profile_kind kind = 0; kind < PROFILE_KINDS; kind++) {
        double values[MOST_VALUES];
        if (!queue_take_dropped(&agent->queue, kind, values))
            continue;
        limits_count(LIMIT_QUEUE, samples_counted_as(kind, values[0]));
        if (session_takes(session, kind))
            window_add_incomplete(&session->window, kind, "queue full", values);
    }
}

/* Says how many profiles have been lost whenever that number has grown, but at most once a minute
 * until the end. */
static void report_losses(struct worker *worker, bool is_last)
{
    uint64_t lost = limits_total(LIMIT_UNSENT);
    int64_t time = now(CLOCK_MONOTONIC);
    if (lost == worker->losses_reported || (time < worker->quiet_until && !is_last))
        return;
    log_line(LOG_ERROR, "profiles that were not delivered so far: %" PRIu64, lost);
    worker->losses_reported = lost;
    worker->quiet_until = time + BETWEEN_LOSS_REPORTS;
}

static void end_window(struct worker *worker, bool is_last)
{
    struct session *session = worker->session;
    worker_collect(session);
    CALL_EACH(session->samplers, close_window, is_last);
    window_close(&session->window);
    application_rename_spans(&session->agent->application, &session->window);
    CALL_EACH(session->outputs, write, &session->window);
    report_losses(worker, false);
    window_advance(&session->window);
}

/* For when the process may end. */
static void flush(struct worker *worker, bool has_crashed)
{
    end_window(worker, true);
    CALL_EACH(worker->session->outputs, flush, has_crashed);
    report_losses(worker, true);
}

/* Gives back memory, while the window is empty. The catalog of names is kept from one period to the
 * next, until most of it is unused or it has grown too large. */
static void end_period(struct session *session)
{
    struct window *window = &session->window;
    size_t bytes = catalog_bytes(&window->catalog);
    thread_labels_clear_span_marks(&session->agent->labels);
    queue_release_memory(&session->agent->queue);
    if (!frames_are_mostly_unused(&session->frames) && bytes < MOST_NAME_BYTES_KEPT &&
        bytes < window->options.most_bytes / 2)
        return;
    struct catalog old = window->catalog;
    window->catalog = (struct catalog){0};
    intern_free(&session->frames.known);
    CALL_EACH(session->samplers, move_stacks, &old);
    catalog_free(&old);
}

/* Periods end on a multiple of their length by the calendar. For a server, each process shifts
 * them by a random phase, or a whole fleet would upload at the same instant. */
static int64_t end_of_period(const struct worker *worker, int64_t time)
{
    const struct settings *settings = worker->session->settings;
    int64_t period = settings->period_seconds * SECOND;
    int64_t left =
        period - (now(CLOCK_REALTIME) + (settings->server.url.length ? worker->phase : 0)) % period;
    return time + (left < SHORTEST_WINDOW ? left + period : left);
}

/* A whole period's window waits for the application's name. Otherwise it would be filed under
 * another service than the later ones. */
static bool must_stay_open(const struct worker *worker, int64_t time)
{
    struct runtime *runtime = worker->session->runtime;
    for (struct output *output = worker->session->outputs; output; output = output->next) {
        if (output->is_busy && output->is_busy(output))
            return true;
    }
    return !worker->short_window_length && !runtime->application(runtime) &&
           time - worker->start < LONGEST_WAIT_FOR_NAME;
}

static void end_window_if_due(struct worker *worker, int64_t time)
{
    bool is_period_over = time >= worker->period_end;
    if (!is_period_over && time < worker->short_window_end)
        return;
    if (is_period_over)
        worker->period_end = end_of_period(worker, time);
    if (worker->short_window_length)
        worker->short_window_end = time + worker->short_window_length;
    if (must_stay_open(worker, time))
        return;
    end_window(worker, false);
    if (is_period_over)
        end_period(worker->session);
}

static void take_turn(struct worker *worker)
{
    struct session *session = worker->session;
    struct agent *agent = session->agent;
    int64_t due = earlier(worker->end, earlier(worker->short_window_end, worker->period_end));
    if (!(session->settings->kinds & TIMED_KINDS)) /* otherwise the CPU sampler sets the pace */
        due = earlier(due, now(CLOCK_MONOTONIC) + UNTIMED_INTERVAL);
    if (session->code_changed_at && now(CLOCK_MONOTONIC) - session->code_changed_at < CODE_SETTLES)
        due = earlier(due, now(CLOCK_MONOTONIC) + WHILE_CODE_CHANGES);
    for (struct sampler *sampler = session->samplers; sampler; sampler = sampler->next)
        due = sampler->poll ? earlier(due, sampler->poll(sampler)) : due;
    CALL_EACH(session->outputs, poll);
    if (session->busy)
        pthread_mutex_unlock(session->busy);
    wait_for(&agent->queue.wake, due - now(CLOCK_MONOTONIC));
    if (session->busy)
        pthread_mutex_lock(session->busy);
    worker_collect(session);
    void (*errand)(struct session *) = atomic_exchange(&agent->errand, NULL);
    if (errand)
        errand(session);
    end_window_if_due(worker, now(CLOCK_MONOTONIC));
    enum termination termination = termination_pending(&agent->termination);
    if (termination != TERMINATION_NONE) {
        flush(worker, termination == TERMINATION_BY_CRASH);
        termination_proceed(&agent->termination);
    }
}

static bool has_ended(const struct worker *worker)
{
    struct runtime *runtime = worker->session->runtime;
    if (runtime->has_ended && runtime->has_ended(runtime))
        return true;
    for (struct output *output = worker->session->outputs; output; output = output->next) {
        if (output->has_ended && output->has_ended(output))
            return true;
    }
    return worker->session->should_finish || now(CLOCK_MONOTONIC) >= worker->end;
}

void worker_run(struct session *session)
{
    unsigned duration = session->settings->duration_seconds;
    int64_t start = now(CLOCK_MONOTONIC);
    struct worker worker = {.session = session,
                            .start = start,
                            .end = duration ? start + duration * SECOND : INT64_MAX,
                            .phase = (int64_t)(random_fraction_for((uint64_t)start) *
                                               session->settings->period_seconds * SECOND),
                            .short_window_end = INT64_MAX};
    worker.period_end = end_of_period(&worker, start);
    /* The application gets some time to set the server and the service's name from its code. */
    if (!session->settings->directory.length &&
        worker.period_end - start < session->settings->period_seconds * SECOND / 3)
        worker.period_end += session->settings->period_seconds * SECOND;
    for (const struct output *output = session->outputs; output; output = output->next) {
        if (output->window_nanoseconds) {
            worker.short_window_length = output->window_nanoseconds;
            worker.short_window_end = start + output->window_nanoseconds;
        }
    }
    text_add(&session->libraries.symbol_directory, text_string(&session->settings->symbols));
    worker_collect(session); /* the first samples need the libraries and the code to be known */
    while (!has_ended(&worker))
        take_turn(&worker);
    worker_collect(session);
    CALL_EACH(session->samplers, stop);
    queue_enable(&session->agent->queue, 0);
    flush(&worker, false);
}
