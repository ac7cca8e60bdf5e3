#include "agent/entry/assemble.h"

#include "agent/outputs/directory.h"
#include "agent/outputs/run_file.h"
#include "agent/outputs/server.h"
#include "agent/samplers/cpu/cpu.h"
#include "agent/samplers/events/heap.h"
#include "agent/samplers/wall/wall.h"

bool assemble(struct session *session, bool is_whole_life)
{
    const struct settings *settings = session->settings;
    unsigned kinds = settings->kinds;
    /* The server comes last, so that the files are written before any wait for it. */
    return (!settings->output.length || run_files_add(session)) &&
           (!settings->directory.length || directory_add(session)) &&
           (!settings->server.url.length || server_add(session)) &&
           (!(kinds & TIMED_KINDS) || cpu_sampler_add(session, is_whole_life)) &&
           (!(kinds & (KIND_BIT(PROFILE_WALL) | KIND_BIT(PROFILE_LOCK))) ||
            wall_sampler_add(session)) &&
           (!(kinds & KIND_BIT(PROFILE_HEAP)) || heap_sampler_add(session));
}

void assemble_and_start(struct session *session, bool is_whole_life)
{
    if (assemble(session, is_whole_life))
        session_start(session);
    else
        session_destroy(session);
}
