#include "profile/stacks.h"

#include "clr/methods.h"
#include "clr/names.h"
#include "profile/native.h"
#include "profile/registered.h"
#include "util/limits.h"
#include "util/log.h"

#include <inttypes.h>
#include <stdio.h>

enum { LONGEST_REASON = 64, MOST_NAMED = 1 << 15 };

/* A cache of raw frames that have been named; the value is a location. */
static struct intern_table named;

static void add_image_name(struct text *name, const struct raw_frame *frame)
{
    /* Import thunks have no method. On x64 they have entries in the table all the same. */
    if (!names_add_method_at(name, frame->address) &&
        !(frame->function && names_add_method_at(name, frame->function)))
        text_add(name, "[runtime stub]");
}

static uint32_t name_frame(struct profile *profile, const struct raw_frame *frame)
{
    uint32_t location = 0;
    if (!frame->is_registered && native_locate(profile, frame, &location))
        return location;
    struct text name = {0};
    if (frame->is_registered && frame->cookie == COOKIE_IMAGE)
        add_image_name(&name, frame);
    else if (frame->is_registered && !registered_add_name(&name, frame->address, &frame->cookie))
        text_add(&name, "[unloaded code]");
    else if (!frame->is_registered && !registered_add_name(&name, frame->address, NULL))
        text_add(&name, "[runtime stub]"); /* or a method that ran before its event arrived */
    if (name.length == 0)
        text_format(&name, "0x%" PRIx64, frame->function ? frame->function : frame->address);
    names_cut_to_limit(&name);
    location = profile_location(profile, frame->address, 0, text_string(&name), "");
    text_free(&name);
    return location;
}

static uint32_t locate(struct profile *profile, const struct raw_frame *frame)
{
    if (named.count == MOST_NAMED)
        intern_free(&named);
    int32_t number = intern(&named, frame, sizeof *frame);
    if (number == INTERN_FAILED)
        return 0;
    if (named.entries[number].value == 0)
        named.entries[number].value = name_frame(profile, frame);
    return (uint32_t)named.entries[number].value;
}

static uint32_t incomplete(struct profile *profile, const char *reason)
{
    char name[LONGEST_REASON];
    (void)snprintf(name, sizeof name, "[incomplete: %s]", reason);
    return profile_location(profile, 0, 0, name, "");
}

static bool add_stack(struct profile *profile, const struct sample *sample)
{
    uint32_t locations[DEEPEST_STACK + 1];
    size_t depth = 0;
    /* Time in one of our callbacks goes to the runtime's frame that made it. */
    uint32_t first = sample->depth;
    while (first > 0 && !native_is_agent(sample->frames[first - 1].address))
        first--;
    for (uint32_t i = first; i < sample->depth; i++) {
        locations[depth] = locate(profile, &sample->frames[i]);
        if (!locations[depth++])
            return false;
    }
    if (sample->end != JITUNWIND_END_COMPLETE || depth == 0)
        locations[depth++] = incomplete(profile, jitunwind_end_name(sample->end));
    return locations[depth - 1] && profile_add(profile, locations, depth, sample->periods);
}

static void add_without_stack(struct profile *profile, const char *reason, uint64_t periods)
{
    uint32_t location = incomplete(profile, reason);
    if (location)
        profile_add(profile, &location, 1, periods);
}

void stacks_add_sample(void *argument, const struct sample *sample)
{
    struct profile *profile = argument;
    bool is_full = profile_close_if_full(profile);
    bool was_added = add_stack(profile, sample);
    profile_open(profile);
    profile->walks++;
    if (sample->end == JITUNWIND_END_TRUNCATED)
        limits_count(LIMIT_DEPTH, sample->periods);
    if (was_added)
        return;
    if (is_full) {
        limits_count(LIMIT_PROFILE, sample->periods);
        LOG_ONCE(LOG_WARN,
                 "the profile has reached JITUNWIND_MAX_MEGABYTES; new stacks are only counted");
    } else {
        LOG_ONCE(LOG_WARN, "out of memory: some samples have no stack");
    }
    add_without_stack(profile, is_full ? "profile full" : "out of memory", sample->periods);
}

void stacks_add_dropped(struct profile *profile, uint64_t periods)
{
    limits_count(LIMIT_QUEUE, periods);
    if (periods > 0)
        add_without_stack(profile, "queue full", periods);
}
