#include "profile/stacks.h"

#include "clr/catch_up.h"
#include "clr/names.h"
#include "profile/native.h"
#include "profile/registered.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

enum { MOST_NAMED = 1 << 15, FEW_NAMED = 1 << 11, NAMED_FOR_EACH_USED = 4, ROUND_SHIFT = 32 };

/* An instruction, and the code that it was part of. */
struct frame {
    uint64_t address;
    uint64_t cookie;
    uint64_t owner; /* enum owner */
};

enum owner {
    OWNER_NONE,  /* native code, or a stub */
    OWNER_FOUND, /* it has a cookie */
    OWNER_GONE,  /* it was registered, and nothing remembers it */
};

/* A cache of frames that have been named. The value is the round in which one was last used, above
 * its location. */
static struct intern_table named;
static uint32_t this_round = 1;
static uint32_t used_this_round;

static void add_image_name(struct text *name, const struct frame *frame)
{
    struct jitunwind_code code = {.struct_size = sizeof code};
    /* The runtime names only what is there now. Import thunks have no method, though on x64 they
     * have entries in the table. */
    if (!registered_look_up(frame->address, &code) || code.cookie != frame->cookie)
        text_add(name, "[unloaded code]");
    else if (!names_add_method_at(name, frame->address) &&
             !(code.function && names_add_method_at(name, code.function)))
        text_add(name, "[runtime stub]");
}

/* It may be a method that ran before its callback came, or before an attach. */
static void add_unregistered_name(struct text *name, uint64_t address)
{
    if (registered_add_name(name, address, NULL))
        return;
    catch_up_at(address);
    if (!registered_add_name(name, address, NULL))
        text_add(name, "[runtime stub]");
}

static uint32_t name_frame(struct catalog *catalog, const struct frame *frame)
{
    uint32_t location = 0;
    if (frame->owner == OWNER_NONE && native_locate(catalog, frame->address, &location))
        return location;
    struct text name = {0};
    if (frame->owner == OWNER_NONE)
        add_unregistered_name(&name, frame->address);
    else if (cookie_is(frame->cookie, COOKIE_IMAGE))
        add_image_name(&name, frame);
    else if (frame->owner == OWNER_GONE ||
             !registered_add_name(&name, frame->address, &frame->cookie))
        text_add(&name, "[unloaded code]");
    if (name.length == 0)
        text_format(&name, "0x%" PRIx64, native_function_or(frame->address));
    names_cut_to_limit(&name);
    location = catalog_location(catalog, frame->address, 0, text_string(&name), "");
    text_free(&name);
    return location;
}

static uint32_t locate(struct catalog *catalog, const struct sample *sample, uint32_t index)
{
    struct frame frame = {sample_address(sample, index), 0, OWNER_NONE};
    if (sample->frame_flags[index] & JITUNWIND_FRAME_REGISTERED)
        frame.owner = registered_identify(frame.address, sample->removals, &frame.cookie)
                          ? OWNER_FOUND
                          : OWNER_GONE;
    if (named.count == MOST_NAMED)
        intern_free(&named);
    int32_t number = intern(&named, &frame, sizeof frame);
    if (number == INTERN_FAILED)
        return 0;
    uint64_t *value = &named.entries[number].value;
    uint32_t location = (uint32_t)*value ? (uint32_t)*value : name_frame(catalog, &frame);
    used_this_round += *value >> ROUND_SHIFT != this_round;
    *value = (uint64_t)this_round << ROUND_SHIFT | location;
    return location;
}

/* Time in one of our callbacks goes to the runtime's frame that made it. An event goes to the
 * managed code that caused it. */
static uint32_t first_shown(const struct sample *sample)
{
    bool is_event = sample->kind != PROFILE_CPU && sample->kind != PROFILE_WALL;
    uint32_t first = is_event ? sample_first_managed(sample) : sample->depth;
    if (first < sample->depth)
        return first;
    while (first > 0 && !native_is_agent(sample_address(sample, first - 1)))
        first--;
    return first;
}

static uint32_t locate_type(struct catalog *catalog, const char *type)
{
    char name[sizeof "cls:" + LONGEST_TYPE_NAME];
    (void)snprintf(name, sizeof name, "cls:%s", type);
    return catalog_location(catalog, 0, 0, name, "");
}

static bool is_collector(const char *thread_name)
{
    return strstr(thread_name, ".NET Server GC") || strstr(thread_name, ".NET BGC");
}

size_t stacks_name(struct catalog *catalog, const struct sample *sample,
                   uint32_t locations[DEEPEST_NAMED])
{
    size_t depth = 0;
    uint32_t first = first_shown(sample);
    if (sample->type[0])
        locations[depth++] = locate_type(catalog, sample->type);
    for (uint32_t i = first; i < sample->depth; i++)
        locations[depth++] = locate(catalog, sample, i);
    if (is_collector(sample->thread_name))
        locations[depth++] = catalog_location(catalog, 0, 0, "[garbage collector]", "");
    if (sample->end != JITUNWIND_END_COMPLETE || first == sample->depth)
        locations[depth++] = catalog_incomplete(catalog, jitunwind_end_name(sample->end));
    for (size_t i = 0; i < depth; i++) {
        if (!locations[i])
            return 0;
    }
    return depth;
}

/* At this ratio, naming the used ones again adds at most a third to the work of naming. */
bool stacks_are_mostly_unused(void)
{
    bool are_unused =
        named.count > FEW_NAMED && named.count / NAMED_FOR_EACH_USED > used_this_round;
    this_round++;
    used_this_round = 0;
    return are_unused;
}

void stacks_forget(void)
{
    intern_free(&named);
}
