#include "agent/session/stacks.h"

#include "agent/session/async_callers.h"
#include "agent/session/session.h"
#include "profile/model/limits.h"
#include "profile/symbols/native.h"
#include "profile/symbols/source_names.h"
#include "profile/symbols/system_calls.h"

#include <stdio.h>
#include <string.h>

static bool is_in_agent(struct session *session, uint64_t address)
{
    bool is_ambiguous;
    const struct library *own =
        session->frames.agent_end
            ? NULL
            : libraries_find(&session->libraries, (uintptr_t)stacks_name, &is_ambiguous);
    if (own) {
        session->frames.agent_start = own->code_start;
        session->frames.agent_end = own->code_end;
    }
    return address >= session->frames.agent_start && address < session->frames.agent_end;
}

static bool is_event(const struct sample *sample)
{
    return sample->kind != PROFILE_CPU && sample->kind != PROFILE_WALL;
}

/* Returns the innermost frame to show. Time in one of our callbacks goes to the runtime's frame
 * that made it. An event goes to the managed code that caused it. */
static uint32_t first_shown(struct session *session, const struct sample *sample)
{
    uint32_t first = is_event(sample) ? sample_first_managed(sample) : sample->depth;
    if (first < sample->depth)
        return first;
    while (first > 0 && !is_in_agent(session, sample_address(sample, first - 1)))
        first--;
    return first;
}

/* Allocation events spell a generic type as reflection does, which only servers still get. */
static uint32_t locate_type(struct catalog *catalog, const char *type)
{
    char stable[sizeof "cls:" + LONGEST_TYPE_NAME];
    struct text name = {0};
    (void)snprintf(stable, sizeof stable, "cls:%s", type);
    source_name_add_type(&name, stable);
    const struct frame_description frame = {.name = name.failed ? "" : name.bytes,
                                            .stable_name = stable};
    uint32_t location = catalog_frame(catalog, &frame);
    text_free(&name);
    return location;
}

static uint32_t locate_system_call(struct catalog *catalog, long number)
{
    struct text name = {0};
    text_add(&name, "[syscall: ");
    system_calls_add_name(&name, number);
    text_add(&name, "]");
    uint32_t location = catalog_location(catalog, 0, 0, name.failed ? "" : name.bytes, "");
    text_free(&name);
    return location;
}

static bool is_collector(struct session *session, const struct sample *sample)
{
    return session->runtime->is_collector_thread(sample->thread_name) &&
           sample_first_managed(sample) == sample->depth;
}

static bool are_all_located(const uint32_t *locations, size_t depth)
{
    for (size_t i = 0; i < depth; i++) {
        if (!locations[i])
            return false;
    }
    return true;
}

static size_t name_stack(struct session *session, const struct sample *sample,
                         uint32_t locations[DEEPEST_NAMED])
{
    struct catalog *catalog = &session->window.catalog;
    size_t depth = 0;
    uint32_t first = first_shown(session, sample);
    if (sample->type[0])
        locations[depth++] = locate_type(catalog, sample->type);
    else if (sample->lacks_callees)
        locations[depth++] = catalog_location(catalog, 0, 0, "[waiting for a CPU]", "");
    else if (sample->system_call >= 0 && first == 0 && sample->depth > 0 &&
             !native_has_symbol(&session->libraries, sample_address(sample, 0)))
        locations[depth++] = locate_system_call(catalog, sample->system_call);
    bool is_replaced;
    uint32_t *frames = locations + depth;
    size_t count = async_callers_locate(session, sample, first, frames, &is_replaced);
    if (is_collector(session, sample))
        frames[count++] = catalog_location(catalog, 0, 0, COLLECTOR_FRAME, "");
    else if (session->runtime->mark_work && !is_event(sample) && are_all_located(frames, count))
        count = session->runtime->mark_work(session, sample, frames, count);
    depth += count;
    if (!is_replaced && (sample->end != JITUNWIND_END_COMPLETE || first == sample->depth))
        locations[depth++] = catalog_incomplete(catalog, jitunwind_end_name(sample->end));
    return are_all_located(locations, depth) ? depth : 0;
}

size_t stacks_name(struct session *session, const struct sample *sample, uint64_t stands_for,
                   uint32_t locations[DEEPEST_NAMED])
{
    catalog_set_closed(&session->window.catalog, window_is_full(&session->window));
    size_t depth = name_stack(session, sample, locations);
    catalog_set_closed(&session->window.catalog, false);
    session->frames.stacks_named++;
    if (sample->end == JITUNWIND_END_TRUNCATED)
        limits_count(LIMIT_DEPTH, stands_for);
    return depth;
}

void stacks_count(struct session *session, enum profile_kind kind, const struct sample *sample)
{
    struct profile *profile = &session->window.profiles[kind];
    struct health *health = &session->agent->health;
    uint8_t flags = 0;
    for (uint32_t i = 0; i < sample->depth; i++)
        flags |= sample->frame_flags[i];
    profile->facts.walks++;
    profile->facts.guesses += (flags & JITUNWIND_FRAME_GUESSED) != 0;
    health_count(health, HEALTH_SAMPLES, true);
    health_count(health, HEALTH_COMPLETE, sample->end == JITUNWIND_END_COMPLETE);
    health_count(health, HEALTH_GUESSED, flags & JITUNWIND_FRAME_GUESSED);
}

bool stacks_move(uint32_t *locations, size_t depth, struct catalog *catalog,
                 const struct catalog *old)
{
    for (size_t i = 0; i < depth; i++) {
        locations[i] = catalog_copy_location(catalog, old, locations[i]);
        if (!locations[i])
            return false;
    }
    return true;
}
