/* One run of the profiler, from the start of the process or from an attach.
 *
 * agent/entry/ creates a session, adds samplers and outputs to it, and starts it. From then on it
 * belongs to its worker thread, which names the samples, adds them up in windows and hands those to
 * the outputs. The worker destroys the session when it ends, unless the process is exiting.
 */
#pragma once

#include "agent/session/agent.h"
#include "agent/session/output.h"
#include "agent/session/sampler.h"
#include "agent/session/stacks.h"
#include "agent/session/thread_list.h"
#include "profile/symbols/libraries.h"

struct session {
    struct agent *agent;
    struct runtime *runtime;
    const struct settings *settings;
    struct sampler *samplers; /* changed only under the agent's session_lock */
    struct output *outputs;
    unsigned assembled_kinds; /* those that have samplers */
    bool has_files;
    bool has_server;
    pthread_mutex_t *busy; /* optional: the worker holds it, and lets go only while it sleeps */

    bool is_running; /* it has a worker; under session_lock */
    atomic_bool should_finish;
    sem_t finished;

    /* These are the worker's alone. */
    struct window window;
    struct libraries libraries;
    struct frame_cache frames;
    struct thread_list threads;
    int64_t code_changed_at; /* when the runtime's update_code last found any, or 0 */
};

/* Makes the agent's one session. The settings are borrowed, and must outlive it. Returns NULL if
 * there is a session already, or no memory. */
struct session *session_create(struct agent *agent, struct runtime *runtime,
                               const struct settings *settings);
bool session_exists(struct agent *agent);
/* Allocates zeroed memory for a sampler or an output. If it fails, it says that there will be no
 * profile, and returns NULL. */
void *session_allocate(size_t size);
/* The session takes these over, and calls them in the order in which they were added. */
void session_add_sampler(struct session *session, struct sampler *sampler);
void session_add_output(struct session *session, struct output *output);
/* Hands the session to a new worker. A failure is logged, and destroys the session. */
void session_start(struct session *session);
/* Makes the calling thread the worker instead, and returns when the session has been destroyed. It
 * neither starts the runtime's events nor watches for the end of the process. */
void session_run(struct session *session);
/* For a session that is not to be started after all. */
void session_destroy(struct session *session);

/* These two may be called from any thread at any time, and do nothing if there is no session. */

/* Passes on the runtime's news of a thread to the samplers. */
void session_thread_started(struct agent *agent, pid_t id);
/* The process is exiting. Has the worker write the profile, and waits while that makes progress. */
void session_finish(struct agent *agent);

static inline bool session_takes(const struct session *session, enum profile_kind kind)
{
    return session->settings->kinds & KIND_BIT(kind);
}

/* Calls a function of each sampler or output in a list, where it has that function. */
#define CALL_EACH(list, function, ...)                                                             \
    for (__typeof__(list) each = (list); each; each = each->next)                                  \
    each->function ? each->function(each, ##__VA_ARGS__) : (void)0
