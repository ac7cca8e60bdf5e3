#include "agent/session/frames.h"

#include "agent/session/session.h"
#include "profile/symbols/native.h"

#include <inttypes.h>
#include <limits.h>
#include <string.h>

enum { MOST_NAMED = 1 << 15, FEW_NAMED = 1 << 11, NAMED_FOR_EACH_USED = 4 };

/* An instruction, and the code that it was part of. */
struct frame {
    uint64_t address;
    uint64_t cookie;                /* or a library's serial number */
    uint32_t owner;                 /* enum owner */
    uint32_t has_registered_callee; /* the runtime can then tell more exactly who made the call */
};

enum owner {
    OWNER_NONE, /* a stub, or a method that has not been registered */
    OWNER_LIBRARY,
    OWNER_FOUND, /* it is registered, or was */
    OWNER_GONE,  /* it has been unloaded, and nothing remembers it */
};

/* What is known of a frame. It is the value in the frame cache. */
struct __attribute__((may_alias)) known_frame {
    uint32_t location;
    uint16_t round; /* the one in which it was last used, counted from 1 */
    bool is_part_known;
    bool is_funclet;
};

static void add_stub_name(struct runtime *runtime, struct text *name, uint64_t address)
{
    if (!runtime->add_stub_name || !runtime->add_stub_name(runtime, name, address))
        text_add(name, runtime->unknown_code);
}

static void add_image_name(struct session *session, struct text *name, const struct frame *frame)
{
    struct jitunwind_code code = {.struct_size = sizeof code};
    /* The runtime names only what is there now. Import thunks have no method, though on x64 they
     * have entries in the table. */
    if (!code_look_up(frame->address, &code) || code.cookie != frame->cookie)
        text_add(name, "[unloaded code]");
    else if (!session->runtime->add_precompiled_name(session->runtime, name, frame->address) &&
             !(code.function &&
               session->runtime->add_precompiled_name(session->runtime, name, code.function)))
        add_stub_name(session->runtime, name, frame->address);
}

/* Unregistered code may be a method that ran before its callback came, or before an attach. */
static void add_unregistered_name(struct session *session, struct text *name, uint64_t address)
{
    if (code_history_add_name(&session->agent->code, name, address, NULL))
        return;
    session->runtime->register_code_at(session->runtime, address);
    uint64_t original = session->runtime->find_original
                            ? session->runtime->find_original(session->runtime, address)
                            : 0;
    if (!code_history_add_name(&session->agent->code, name, original ? original : address, NULL))
        add_stub_name(session->runtime, name, address);
}

static uint32_t name_managed(struct session *session, const struct frame *frame)
{
    struct text name = {0};
    if (frame->owner == OWNER_NONE)
        add_unregistered_name(session, &name, frame->address);
    else if (cookie_is(frame->cookie, COOKIE_IMAGE))
        add_image_name(session, &name, frame);
    else if (frame->owner == OWNER_GONE ||
             !code_history_add_name(&session->agent->code, &name, frame->address, &frame->cookie))
        text_add(&name, "[unloaded code]");
    if (name.length == 0)
        text_format(&name, "0x%" PRIx64, native_function_or(frame->address));
    code_name_cut_to_limit(&name);
    uint32_t location =
        catalog_location(&session->window.catalog, frame->address, 0, text_string(&name), "");
    text_free(&name);
    return location;
}

static bool has_registered_callee(const struct sample *sample, uint32_t index)
{
    return index > 0 && !(sample->frame_flags[index] & JITUNWIND_FRAME_EXACT_PC) &&
           sample->frame_flags[index - 1] & JITUNWIND_FRAME_REGISTERED;
}

/* Finds whose code a frame is in. It also sets the library, for a frame that has one. */
static struct frame identify(struct session *session, const struct sample *sample, uint32_t index,
                             struct library **library)
{
    struct frame frame = {sample_address(sample, index), 0, OWNER_NONE, false};
    bool is_ambiguous;
    *library = NULL;
    if (sample->frame_flags[index] & JITUNWIND_FRAME_REGISTERED) {
        bool is_found = code_history_identify(&session->agent->code, frame.address,
                                              sample->removals, &frame.cookie);
        frame.owner = is_found ? OWNER_FOUND : OWNER_GONE;
        frame.has_registered_callee = has_registered_callee(sample, index);
    } else if ((*library = libraries_find(&session->libraries, frame.address, &is_ambiguous))) {
        frame = (struct frame){frame.address, (*library)->serial, OWNER_LIBRARY, false};
    } else if (is_ambiguous) {
        frame.owner = OWNER_GONE;
    }
    return frame;
}

/* The result is valid until the next call, and is NULL if there is no memory. */
static struct known_frame *known_frame_of(struct session *session, const struct frame *frame)
{
    if (session->frames.known.count == MOST_NAMED)
        intern_free(&session->frames.known);
    int32_t number = intern(&session->frames.known, frame, sizeof *frame);
    return number == INTERN_FAILED ? NULL : (void *)&session->frames.known.entries[number].value;
}

static uint16_t this_round(const struct frame_cache *frames)
{
    return (uint16_t)(frames->past_rounds + 1);
}

/* Other JITs do not announce their removals, so an address of theirs must be looked up each time.
 */
static bool has_lasting_owner(const struct frame *frame, const struct library *library)
{
    if (frame->owner == OWNER_FOUND)
        return cookie_is(frame->cookie, COOKIE_METHOD) || cookie_is(frame->cookie, COOKIE_IMAGE);
    return frame->owner == OWNER_NONE || (library && !library->is_unloaded);
}

/* It sets is_lasting if the result holds until code is removed or the libraries change. */
static uint32_t locate(struct session *session, const struct sample *sample, uint32_t index,
                       bool *is_lasting)
{
    struct catalog *catalog = &session->window.catalog;
    struct library *library;
    const struct frame frame = identify(session, sample, index, &library);
    struct known_frame *known = known_frame_of(session, &frame);
    if (!known)
        return 0;
    if (!known->location && frame.owner == OWNER_NONE) {
        /* A library may have been loaded while the queue was being drained. */
        libraries_update(&session->libraries);
        identify(session, sample, index, &library);
        if (library)
            return native_locate(&session->libraries, catalog, library, frame.address);
    }
    if (!known->location && frame.owner == OWNER_FOUND && session->runtime->locate_source) {
        struct sampled_code code = {.frame = {frame.address, frame.cookie},
                                    .removals = sample->removals};
        if (frame.has_registered_callee) {
            const struct frame callee = identify(session, sample, index - 1, &library);
            code.callee = (struct code_address){callee.address, callee.cookie};
        }
        uint32_t location = session->runtime->locate_source(session->runtime, catalog, &code);
        if (code.is_too_old)
            return name_managed(session, &frame);
        known->location = location;
    }
    if (!known->location)
        known->location = library
                              ? native_locate(&session->libraries, catalog, library, frame.address)
                              : name_managed(session, &frame);
    session->frames.used_this_round += known->round != this_round(&session->frames);
    known->round = this_round(&session->frames);
    *is_lasting = known->location && has_lasting_owner(&frame, library);
    return known->location;
}

static uint32_t caller_if_inlined(const struct catalog *catalog, uint32_t location)
{
    return location ? ((const struct location *)catalog->locations.entries[location - 1].key)
                          ->inlined_into
                    : 0;
}

/* Looks in the table of recent frames first. An entry holds only for one round, since `locate` must
 * see each frame once a round to count it as used. */
static struct recent_frame locate_quickly(struct session *session, const struct sample *sample,
                                          uint32_t index)
{
    const uint64_t multiplier = UINT64_C(0x9e3779b97f4a7c15); /* Fibonacci hashing */
    struct frame_cache *frames = &session->frames;
    const struct catalog *catalog = &session->window.catalog;
    const struct libraries *libraries = &session->libraries;
    bool is_registered = sample->frame_flags[index] & JITUNWIND_FRAME_REGISTERED;
    bool has_callee = is_registered && has_registered_callee(sample, index);
    uint64_t address = sample_address(sample, index);
    uint32_t changes =
        (uint32_t)(is_registered ? sample->removals
                                 : libraries->last_serial + libraries->counts.unloads);
    struct recent_frame *recent =
        &frames->recent[address * multiplier >> (sizeof address * CHAR_BIT - RECENT_FRAME_BITS)];
    if (frames->known.count == 0)
        memset(frames->recent, 0, sizeof frames->recent);
    if (recent->address == address && recent->changes == changes &&
        recent->is_registered == is_registered && recent->has_registered_callee == has_callee &&
        recent->round && recent->round == this_round(frames))
        return *recent;
    bool is_lasting = false;
    uint32_t location = locate(session, sample, index, &is_lasting);
    *recent = (struct recent_frame){.address = address,
                                    .changes = changes,
                                    .location = location,
                                    .round = is_lasting ? this_round(frames) : 0,
                                    .is_registered = is_registered,
                                    .has_registered_callee = has_callee};
    for (; caller_if_inlined(catalog, location); recent->inlined++)
        location = caller_if_inlined(catalog, location);
    recent->name = location ? catalog_location_name(catalog, location) : 0;
    return *recent;
}

static bool is_funclet(struct session *session, const struct sample *sample, uint32_t index)
{
    struct library *library;
    const struct frame frame = identify(session, sample, index, &library);
    struct known_frame *known = frame.owner == OWNER_FOUND ? known_frame_of(session, &frame) : NULL;
    if (known && !known->is_part_known) {
        known->is_funclet =
            session->runtime->is_funclet(session->runtime, frame.address, frame.cookie);
        known->is_part_known = true;
    }
    return known && known->is_funclet;
}

/* A managed lock reports a wait by calling the runtime's event source once the wait is over. This
 * drops the frames of that call, and returns the new depth. */
static size_t drop_reporting_frames(const struct catalog *catalog, uint32_t *locations,
                                    size_t depth)
{
    static const char reporter[] = "System.Diagnostics.Tracing!NativeRuntimeEventSource.";
    enum { MOST_REPORTING_FRAMES = 6 };
    size_t dropped = 0;
    for (size_t i = 0; i + 1 < depth && i < MOST_REPORTING_FRAMES && locations[i]; i++) {
        if (strncmp(catalog_stable_name(catalog, locations[i]), reporter, strlen(reporter)) == 0)
            dropped = i + 1;
    }
    memmove(locations, locations + dropped, (depth - dropped) * sizeof *locations);
    return depth - dropped;
}

/* A method runs a finally block by calling it as a funclet, which has the method's name. That is no
 * call in the source, so the two frames become one. */
size_t frames_locate_between(struct session *session, const struct sample *sample, uint32_t first,
                             uint32_t end, uint32_t *locations)
{
    struct catalog *catalog = &session->window.catalog;
    if (first >= end)
        return 0;
    /* Inlined frames get this range's share of the room that the physical ones leave. */
    size_t room = (size_t)(DEEPEST_STACK - sample->depth) * (end - first) / sample->depth;
    size_t depth = 0;
    uint32_t callees_name = 0;
    for (uint32_t i = first; i < end; i++) {
        struct recent_frame frame = locate_quickly(session, sample, i);
        bool has_callees_name = frame.name && frame.name == callees_name;
        callees_name = frame.name;
        if (has_callees_name && is_funclet(session, sample, i - 1))
            continue;
        bool has_room = frame.inlined <= room;
        room -= has_room ? frame.inlined : 0;
        for (; frame.inlined > 0; frame.inlined--) {
            if (has_room)
                locations[depth++] = frame.location;
            frame.location = caller_if_inlined(catalog, frame.location);
        }
        locations[depth++] = frame.location;
    }
    return sample->kind == PROFILE_LOCK ? drop_reporting_frames(catalog, locations, depth) : depth;
}

/* At this ratio, naming the used frames again adds at most a third to the work of naming. */
bool frames_are_mostly_unused(struct frame_cache *frames)
{
    bool are_unused = frames->known.count > FEW_NAMED &&
                      frames->known.count / NAMED_FOR_EACH_USED > frames->used_this_round;
    frames->past_rounds++;
    frames->used_this_round = 0;
    return are_unused;
}
