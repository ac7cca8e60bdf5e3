/* Changing the settings from the application's code, while the agent runs. The session goes on, so
 * its first period, with the application's start-up, is sent under the new settings. */
#include "agent/entry/assemble.h"
#include "agent/entry/entry.h"
#include "agent/entry/profiler.h"
#include "base/clock.h"

#define LONGEST_WAIT_FOR_WORKER (10 * SECOND)

static void change_settings(struct clr_profiler *profiler)
{
    struct application *application = &profiler->clr.agent->application;
    struct settings *settings = &profiler->settings;
    pthread_mutex_lock(&application->lock); /* the sender reads the server's address */
    profiler->is_change_valid = settings_change(profiler->changes, settings);
    pthread_mutex_unlock(&application->lock);
    profiler->clr.is_running = true;
    settings->kinds = clr_possible_kinds(&profiler->clr, settings->kinds);
    profiler->is_change_valid &= clr_ask_for_callbacks(&profiler->clr, settings->kinds) == S_OK;
}

static void change_session(struct session *session)
{
    struct clr_profiler *profiler = session->agent->clr_profiler;
    change_settings(profiler);
    session->runtime->start_events(session->runtime, session->settings);
    profiler->is_change_valid &= assemble(session, false);
    session->window.options.kinds = session->settings->kinds;
    queue_enable(&session->agent->queue, session->settings->kinds);
    sem_post(&profiler->changed);
}

/* For an agent that started with no type of profile. */
static void start_session(void *argument)
{
    struct clr_profiler *profiler = argument;
    struct settings *settings = &profiler->settings;
    change_settings(profiler);
    struct session *session =
        settings->kinds ? session_create(profiler->clr.agent, &profiler->clr.runtime, settings)
                        : NULL;
    if (session)
        assemble_and_start(session, false);
    sem_post(&profiler->changed);
}

/* One of the agent's threads makes the change, since the runtime refuses some calls from a thread
 * that runs managed code. Returns whether the change was made. */
static bool have_change_made(struct clr_profiler *profiler)
{
    struct agent *agent = profiler->clr.agent;
    if (!agent->owner) {
        if (own_thread_start(&agent->threads, THREAD_ATTACHER, start_session, profiler) != 0)
            return false;
    } else {
        if (!session_exists(agent))
            return false;
        agent->errand = change_session;
        sem_post(&agent->queue.wake);
        if (wait_for(&profiler->changed, LONGEST_WAIT_FOR_WORKER))
            return true;
        if (atomic_exchange(&agent->errand, NULL))
            return false;
    }
    while (sem_wait(&profiler->changed) != 0)
        continue;
    return true;
}

/* A string that is NULL or empty leaves its setting as it is. The caller makes one call at a time.
 * Returns whether every value was taken. */
ENTRY int32_t jitunwind_agent_configure(const char *server, const char *service, const char *kinds)
{
    struct clr_profiler *profiler = the_agent.clr_profiler;
    struct text variables[3] = {0};
    if (!entry_may_lock() || !profiler)
        return false;
    if (profiler->settings.collector.length) {
        LOG_ONCE(LOG_WARN,
                 "ignoring the application's server, service and types under jitunwind record");
        return false;
    }
    text_format(&variables[0], "JITUNWIND_SERVER=%s", server ? server : "");
    text_format(&variables[1], "JITUNWIND_SERVICE=%s", service ? service : "");
    text_format(&variables[2], "JITUNWIND_PROFILES=%s", kinds ? kinds : "");
    profiler->changes =
        (char *[]){variables[0].bytes, variables[1].bytes, variables[2].bytes, NULL};
    sem_init(&profiler->changed, 0, 0);
    bool is_made = !variables[0].failed && !variables[1].failed && !variables[2].failed &&
                   have_change_made(profiler);
    if (!is_made)
        log_line(LOG_WARN, "ignoring the application's settings: the agent is no longer profiling");
    profiler->changes = NULL;
    for (size_t i = 0; i < sizeof variables / sizeof *variables; i++)
        text_free(&variables[i]);
    return is_made && profiler->is_change_valid;
}

ENTRY void jitunwind_agent_set_series_label(const char *name, const char *value)
{
    if (entry_may_lock())
        application_set_series_label(&the_agent.application, name, value);
}
