/* Starting a session in a process that is already running. The first attach loads the agent, which
 * then stays and takes the later ones. */
#include "agent/entry/profiler.h"

#include "agent/entry/assemble.h"
#include "agent/outputs/connection.h"
#include "agent/protocol/attach.h"

#include <string.h>

enum { MOST_SETTINGS = 16 };

/* Reads a request, creates its session and connects that to the command. */
static hresult accept_request(struct clr_profiler *profiler, const char *data, size_t size)
{
    struct settings *settings = &profiler->attach_settings;
    char *environment[MOST_SETTINGS + 1] = {0};
    if (session_exists(profiler->clr.agent))
        return CORPROF_E_PROFILER_ALREADY_ACTIVE;
    if (!data || size == 0 || data[size - 1] != '\0')
        return E_FAIL;
    const char *at = data;
    for (size_t i = 0; i < MOST_SETTINGS && at < data + size; i++, at += strlen(at) + 1)
        environment[i] = (char *)at;
    settings_free(settings);
    settings_read(environment, settings);
    struct session *session = session_create(profiler->clr.agent, &profiler->clr.runtime, settings);
    int error = session ? connection_add(session) : ENOMEM;
    if (error)
        log_line(LOG_ERROR, "not profiling: cannot connect to the command: %s", strerror(error));
    if (error && session)
        session_destroy(session);
    if (!error)
        profiler->accepted = session;
    return error ? E_FAIL : S_OK;
}

static void begin(void *argument)
{
    struct clr_profiler *profiler = argument;
    if (profiler->has_caught_up)
        clr_ask_for_callbacks(&profiler->clr, profiler->attach_settings.kinds);
    else
        catch_up(&profiler->clr);
    profiler->has_caught_up = true;
    profiler->attach_settings.kinds =
        clr_possible_kinds(&profiler->clr, profiler->attach_settings.kinds);
    assemble_and_start(profiler->accepted, false);
}

/* Catching up with the runtime's methods takes a while, so a thread of ours does it. */
hresult attach_complete(struct clr_profiler *profiler)
{
    int error = own_thread_start(&profiler->clr.agent->threads, THREAD_ATTACHER, begin, profiler);
    if (error) {
        log_line(LOG_ERROR, "not profiling: cannot start a thread: %s", strerror(error));
        session_destroy(profiler->accepted);
    }
    return S_OK;
}

hresult attach_initialize(struct clr_profiler *profiler, struct com_object *runtime,
                          const char *data, uint32_t size)
{
    struct clr *clr = &profiler->clr;
    if (clr->info && !clr->is_attached)
        return CORPROF_E_PROFILER_ALREADY_ACTIVE;
    hresult result = accept_request(profiler, data, size);
    if (result != S_OK)
        return result;
    if (clr->info) { /* callbacks are on already, so the runtime need not keep a second profiler */
        attach_complete(profiler);
        return CORPROF_E_PROFILER_CANCEL_ACTIVATION;
    }
    clr->is_attached = true;
    clr->is_running = true;
    settings_read((char *[]){NULL}, &profiler->settings);
    result = clr_connect(clr, runtime, &profiler->settings.kinds);
    if (result != S_OK)
        session_destroy(profiler->accepted);
    return result;
}
