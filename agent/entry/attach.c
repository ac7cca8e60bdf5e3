#include "agent/entry/attach.h"

#include "agent/outputs/connection.h"
#include "agent/protocol/attach.h"
#include "agent/runtimes/clr/catch_up.h"
#include "agent/session/own_threads.h"
#include "agent/session/session.h"

#include <string.h>

enum { MOST_SETTINGS = 16 };

static struct settings session_settings;
static const struct settings *method_settings;

hresult guest_accept(const char *data, size_t size)
{
    char *environment[MOST_SETTINGS + 1] = {0};
    if (connection_is_open())
        return CORPROF_E_PROFILER_ALREADY_ACTIVE;
    if (!data || size == 0 || data[size - 1] != '\0')
        return E_FAIL;
    const char *at = data;
    for (size_t i = 0; i < MOST_SETTINGS && at < data + size; i++, at += strlen(at) + 1)
        environment[i] = (char *)at;
    settings_free(&session_settings);
    settings_read(environment, &session_settings);
    session_settings.kinds &= ATTACH_KINDS;
    int error = connection_open(text_string(&session_settings.collector));
    if (error)
        log_line(LOG_ERROR, "not profiling: cannot connect to the command: %s", strerror(error));
    return error ? E_FAIL : S_OK;
}

static void begin(void)
{
    static bool has_caught_up;
    if (!has_caught_up)
        catch_up(method_settings);
    has_caught_up = true;
    if (!session_start(&session_settings, false))
        connection_close();
}

void guest_begin(const struct settings *settings)
{
    method_settings = settings;
    int error = thread_start(THREAD_ATTACHER, begin);
    if (error) {
        log_line(LOG_ERROR, "not profiling: cannot start a thread: %s", strerror(error));
        connection_close();
    }
}
