/* Writes speedscope's JSON format, as one profile of the type "sampled". SCHEMA defines it. */
#include "profile/formats/formats.h"

#include "profile/formats/json.h"

#include <inttypes.h>
#include <jitunwind.h>
#include <stdlib.h>
#include <string.h>

#define SCHEMA "https://www.speedscope.app/file-format-schema.json"

enum { TENTHS = 10 };
static const double nanoseconds_per_tenth = 1e8;

/* Both fields are numbers in the catalog's strings. Only native code has a file. */
struct frame {
    uint32_t name;
    uint32_t file;
};

struct merged {
    struct intern_table frames;
    /* Each key lists numbers in `frames`, from the root, and its value is the weight. */
    struct intern_table stacks;
    uint64_t total;
};

static struct frame frame_of(const struct catalog *catalog, uint32_t location)
{
    const struct location *place = catalog->locations.entries[location - 1].key;
    const struct mapping *mapping =
        place->mapping ? catalog->mappings.entries[place->mapping - 1].key : NULL;
    return (struct frame){catalog_location_name(catalog, location), mapping ? mapping->file : 0};
}

/* Adds a stack to `merged`, where stacks that differ only in addresses or labels become one. */
static bool merge_stack(const struct profile *profile, struct stack stack, struct merged *merged)
{
    uint64_t weight = (uint64_t)rounded(stack.values[profile->type->value_count - 1]);
    if (weight == 0)
        return true;
    int32_t *frames = calloc(stack.depth, sizeof *frames);
    int32_t number = frames ? 0 : INTERN_FAILED;
    for (size_t i = 0; i < stack.depth && number != INTERN_FAILED; i++) {
        struct frame frame = frame_of(profile->catalog, stack.locations[stack.depth - 1 - i]);
        number = frames[i] = intern(&merged->frames, &frame, sizeof frame);
    }
    if (number != INTERN_FAILED)
        number = intern(&merged->stacks, frames, stack.depth * sizeof *frames);
    if (number != INTERN_FAILED)
        merged->stacks.entries[number].value += weight;
    merged->total += weight;
    free(frames);
    return number != INTERN_FAILED;
}

static void add_frames(struct text *file, const struct catalog *catalog,
                       const struct intern_table *frames)
{
    for (uint32_t i = 0; i < frames->count; i++) {
        const struct frame *frame = frames->entries[i].key;
        text_add(file, i ? ",\n{\"name\":" : "\n{\"name\":");
        json_add_string(file, catalog_text(catalog, frame->name));
        if (frame->file) {
            text_add(file, ",\"file\":");
            json_add_string(file, catalog_text(catalog, frame->file));
        }
        text_add(file, "}");
    }
}

static void add_samples(struct text *file, const struct intern_table *stacks)
{
    text_add(file, "\"samples\":[");
    for (uint32_t i = 0; i < stacks->count; i++) {
        const uint32_t *frames = stacks->entries[i].key;
        text_add(file, i ? ",\n[" : "\n[");
        for (size_t depth = 0; depth < stacks->entries[i].size / sizeof *frames; depth++)
            json_add_item(file, depth == 0, frames[depth]);
        text_add(file, "]");
    }
    text_add(file, "],\n\"weights\":[");
    for (uint32_t i = 0; i < stacks->count; i++)
        json_add_item(file, i == 0, (int64_t)stacks->entries[i].value);
    text_add(file, "]");
}

static bool is_known_unit(const char *unit)
{
    static const char *const known[] = {"nanoseconds", "microseconds", "milliseconds", "seconds",
                                        "bytes"};
    for (size_t i = 0; i < sizeof known / sizeof *known; i++) {
        if (strcmp(unit, known[i]) == 0)
            return true;
    }
    return false;
}

/* Appends the profile's name and unit. A unit that the format does not know goes in the name. */
static void add_names(struct text *file, const struct profile *profile)
{
    const struct value_type *type = &profile->type->values[profile->type->value_count - 1];
    bool is_known = is_known_unit(type->unit);
    struct text name = {0};
    text_add(&name, type->name);
    if (!is_known)
        text_format(&name, " (%s)", type->unit);
    /* This formats integers, since %f would follow the application's locale. */
    if (profile->duration_nanoseconds > 0) {
        int64_t tenths = rounded((double)profile->duration_nanoseconds / nanoseconds_per_tenth);
        text_format(&name, ", over %" PRId64 ".%" PRId64 " s", tenths / TENTHS, tenths % TENTHS);
    }
    text_add(file, "\"name\":");
    json_add_string(file, text_string(&name));
    text_format(file, ",\"unit\":\"%s\"", is_known ? type->unit : "none");
    text_free(&name);
}

void format_speedscope(const struct profile *profile, struct text *file)
{
    struct merged merged = {0};
    for (uint32_t i = 0; i < profile->stacks.count && !file->failed; i++)
        file->failed = !merge_stack(profile, profile_stack(profile, i), &merged);
    text_add(file, "{\"$schema\":\"" SCHEMA "\",\"exporter\":\"jitunwind " JITUNWIND_VERSION
                   "\",\n\"shared\":{\"frames\":[");
    add_frames(file, profile->catalog, &merged.frames);
    text_add(file, "]},\n\"profiles\":[{\"type\":\"sampled\",");
    add_names(file, profile);
    text_format(file, ",\"startValue\":0,\"endValue\":%" PRIu64 ",\n", merged.total);
    add_samples(file, &merged.stacks);
    text_add(file, "}]}\n");
    intern_free(&merged.frames);
    intern_free(&merged.stacks);
}
