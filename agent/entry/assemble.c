#include "agent/entry/assemble.h"

#include "agent/outputs/directory.h"
#include "agent/outputs/health_file.h"
#include "agent/outputs/run_file.h"
#include "agent/outputs/server.h"
#include "agent/samplers/cpu/cpu.h"
#include "agent/samplers/events/heap.h"
#include "agent/samplers/wall/wall.h"

static bool add_outputs(struct session *session)
{
    const struct settings *settings = session->settings;
    bool needs_files = !session->has_files;
    bool needs_server = settings->server.url.length && !session->has_server;
    session->has_files = true;
    session->has_server |= needs_server;
    /* The server comes last, so that the files are written before any wait for it. */
    return (!needs_files || !settings->output.length || run_files_add(session)) &&
           (!needs_files || !settings->directory.length || directory_add(session)) &&
           (!needs_server || server_add(session));
}

static bool needs_sampler(const struct session *session, unsigned kinds)
{
    return session->settings->kinds & kinds && !(session->assembled_kinds & kinds);
}

bool assemble(struct session *session, bool is_whole_life)
{
    bool is_ready =
        add_outputs(session) &&
        (!needs_sampler(session, TIMED_KINDS) || cpu_sampler_add(session, is_whole_life)) &&
        (!needs_sampler(session, KIND_BIT(PROFILE_WALL) | KIND_BIT(PROFILE_LOCK)) ||
         wall_sampler_add(session)) &&
        (!needs_sampler(session, KIND_BIT(PROFILE_HEAP)) || heap_sampler_add(session));
    session->assembled_kinds |= session->settings->kinds;
    return is_ready;
}

void assemble_and_start(struct session *session, bool is_whole_life)
{
    if (health_file_add(session) && assemble(session, is_whole_life))
        session_start(session);
    else
        session_destroy(session);
}
