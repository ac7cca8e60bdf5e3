#include "agent/session/session.h"

#include "agent/session/worker.h"
#include "base/clock.h"

#include <inttypes.h>
#include <string.h>

enum { STALL_SECONDS = 5, LONGEST_END_SECONDS = 60 };

void *session_allocate(size_t size)
{
    void *memory = calloc(1, size);
    if (!memory)
        log_line(LOG_ERROR, "not profiling: out of memory");
    return memory;
}

bool session_exists(struct agent *agent)
{
    pthread_mutex_lock(&agent->session_lock);
    bool exists = agent->session != NULL;
    pthread_mutex_unlock(&agent->session_lock);
    return exists;
}

struct session *session_create(struct agent *agent, struct runtime *runtime,
                               const struct settings *settings)
{
    pthread_mutex_lock(&agent->session_lock);
    struct session *session = agent->session ? NULL : session_allocate(sizeof *session);
    if (session) {
        *session = (struct session){.agent = agent, .runtime = runtime, .settings = settings};
        sem_init(&session->finished, 0, 0);
        window_start(&session->window, settings_window_options(settings));
        agent->session = session;
    }
    pthread_mutex_unlock(&agent->session_lock);
    return session;
}

void session_add_sampler(struct session *session, struct sampler *sampler)
{
    struct sampler **end = &session->samplers;
    while (*end)
        end = &(*end)->next;
    pthread_mutex_lock(&session->agent->session_lock);
    *end = sampler;
    pthread_mutex_unlock(&session->agent->session_lock);
}

void session_add_output(struct session *session, struct output *output)
{
    struct output **end = &session->outputs;
    while (*end)
        end = &(*end)->next;
    *end = output;
}

static void destroy_samplers(struct session *session)
{
    pthread_mutex_lock(&session->agent->session_lock);
    struct sampler *sampler = session->samplers;
    session->samplers = NULL;
    pthread_mutex_unlock(&session->agent->session_lock);
    for (struct sampler *next; sampler; sampler = next) {
        next = sampler->next;
        sampler->destroy(sampler);
    }
}

/* Makes room for the next session. Returns false if an exiting thread is waiting for this one. */
static bool withdraw(struct session *session)
{
    pthread_mutex_lock(&session->agent->session_lock);
    bool is_awaited = session->should_finish;
    if (!is_awaited)
        session->agent->session = NULL;
    pthread_mutex_unlock(&session->agent->session_lock);
    return !is_awaited;
}

/* This comes after withdraw, because the command may attach again as soon as its connection closes.
 */
static void destroy_outputs(struct session *session)
{
    for (struct output *output = session->outputs, *next; output; output = next) {
        next = output->next;
        output->destroy(output);
    }
}

static void free_session(struct session *session)
{
    window_free(&session->window);
    libraries_free(&session->libraries);
    intern_free(&session->frames.known);
    vector_free(&session->threads.ids);
    free(session);
}

void session_destroy(struct session *session)
{
    CALL_EACH(session->samplers, stop);
    destroy_samplers(session);
    withdraw(session);
    destroy_outputs(session);
    free_session(session);
}

static void run_worker(void *argument)
{
    struct session *session = argument;
    struct agent *agent = session->agent;
    worker_run(session);
    log_line(LOG_INFO, "%" PRIu64 " stacks were walked; %.3f ms in the signal handler",
             session->frames.stacks_named, (double)agent->time_in_handler / MILLISECOND);
    code_history_enable(&agent->code, false);
    termination_stop(&agent->termination);
    if (!session->should_finish) { /* the application goes on */
        destroy_samplers(session);
        session->runtime->stop_events(session->runtime);
    }
    bool is_withdrawn = withdraw(session);
    destroy_outputs(session);
    if (is_withdrawn)
        free_session(session);
    else
        sem_post(&session->finished);
}

static void finish_at_exit(void)
{
    session_finish(&the_agent);
}

static void begin_sampling(struct session *session)
{
    struct agent *agent = session->agent;
    const struct settings *settings = session->settings;
    window_restart(&session->window);
    CALL_EACH(session->outputs, start, &session->window);
    agent->labels_threads = settings->labels_threads;
    agent->async_runtime = settings->shows_async_callers && session->runtime->trace_async_callers
                               ? session->runtime
                               : NULL;
    agent->async_kinds = settings->shows_async_events ? KIND_BIT(PROFILE_KINDS) - 1 : TIMED_KINDS;
    agent->keeps_times = session->window.keeps_times;
    agent->time_in_handler = 0;
    code_history_enable(&agent->code, true);
    sem_init(&agent->queue.wake, 0, 0);
    queue_enable(&agent->queue, settings->kinds);
    agent->owner = getpid();
}

void session_run(struct session *session)
{
    begin_sampling(session);
    worker_run(session);
    code_history_enable(&session->agent->code, false);
    session_destroy(session);
}

void session_start(struct session *session)
{
    struct agent *agent = session->agent;
    const struct settings *settings = session->settings;
    session->runtime->start_events(session->runtime, settings); /* it may take a while */
    begin_sampling(session);
    termination_start(&agent->termination, &agent->queue.wake, session->runtime->library);
    if (!agent->has_exit_handler)
        (void)atexit(finish_at_exit); /* native code may call exit without telling the runtime */
    agent->has_exit_handler = true;
    pthread_mutex_lock(&agent->session_lock);
    int error = own_thread_start(&agent->threads, THREAD_WORKER, run_worker, session);
    session->is_running = !error;
    if (!error)
        log_line(LOG_INFO, "version %s is sampling at %u Hz", jitunwind_version(), settings->hertz);
    pthread_mutex_unlock(&agent->session_lock);
    if (!error)
        return;
    log_line(LOG_ERROR, "not profiling: cannot start a thread: %s", strerror(error));
    termination_stop(&agent->termination);
    session->runtime->cancel_events(session->runtime);
    queue_enable(&agent->queue, 0);
    code_history_enable(&agent->code, false);
    session_destroy(session);
}

void session_thread_started(struct agent *agent, pid_t id)
{
    pthread_mutex_lock(&agent->session_lock);
    if (agent->session)
        CALL_EACH(agent->session->samplers, thread_started, id);
    pthread_mutex_unlock(&agent->session_lock);
}

/* The worker may need a lock that an exiting thread holds, or a disk that does not answer. */
static bool wait_while_worker_progresses(struct session *session)
{
    clockid_t clock = thread_clock(own_thread_id(&session->agent->threads, THREAD_WORKER));
    int64_t deadline = now(CLOCK_MONOTONIC) + LONGEST_END_SECONDS * SECOND;
    int64_t used;
    do {
        used = now(clock);
        if (wait_for(&session->finished, STALL_SECONDS * SECOND))
            return true;
    } while (now(clock) != used && now(CLOCK_MONOTONIC) < deadline);
    return false;
}

void session_finish(struct agent *agent)
{
    /* The wait for the lock is bounded, since a signal handler may call exit while its thread holds
     * it. */
    const struct timespec deadline = timespec_of(now(CLOCK_REALTIME) + STALL_SECONDS * SECOND);
    if (agent->owner != getpid() || pthread_mutex_timedlock(&agent->session_lock, &deadline) != 0)
        return;
    struct session *session = agent->session;
    bool is_first =
        session && session->is_running && !atomic_exchange(&session->should_finish, true);
    pthread_mutex_unlock(&agent->session_lock);
    if (!is_first)
        return;
    sem_post(&agent->queue.wake);
    session->runtime->cancel_events(session->runtime);
    if (!wait_while_worker_progresses(session))
        log_line(LOG_ERROR, "gave up on the profile: no progress in %d seconds, or no end in %d",
                 STALL_SECONDS, LONGEST_END_SECONDS);
}
