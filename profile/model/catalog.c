#include "profile/model/catalog.h"

#include "base/vector.h"

#include <stdio.h>
#include <string.h>

enum { LONGEST_REASON = 64 };

uint32_t catalog_string(struct catalog *catalog, const char *string)
{
    if (catalog->strings.count == 0 && intern(&catalog->strings, "", 0) == INTERN_FAILED)
        return 0;
    int32_t number = intern(&catalog->strings, string, strlen(string));
    return number == INTERN_FAILED ? 0 : (uint32_t)number;
}

uint32_t catalog_mapping(struct catalog *catalog, const struct mapping *mapping)
{
    return intern_id(&catalog->mappings, mapping, sizeof *mapping);
}

static uint32_t optional_string(struct catalog *catalog, const char *string)
{
    return string ? catalog_string(catalog, string) : 0;
}

uint32_t catalog_frame(struct catalog *catalog, const struct frame_description *frame)
{
    const struct function function = {
        catalog_string(catalog, frame->name), optional_string(catalog, frame->linker_name),
        optional_string(catalog, frame->file), optional_string(catalog, frame->stable_name)};
    if (!function.name)
        return 0;
    const struct location location = {frame->address, frame->mapping,
                                      intern_id(&catalog->functions, &function, sizeof function),
                                      frame->line, frame->inlined_into};
    return location.function ? intern_id(&catalog->locations, &location, sizeof location) : 0;
}

uint32_t catalog_location(struct catalog *catalog, uint64_t address, uint32_t mapping,
                          const char *name, const char *linker_name)
{
    return catalog_frame(catalog, &(struct frame_description){.address = address,
                                                              .mapping = mapping,
                                                              .name = name,
                                                              .linker_name = linker_name});
}

struct frame_description catalog_describe(const struct catalog *catalog, uint32_t location)
{
    const struct location *place = catalog->locations.entries[location - 1].key;
    const struct function *function = catalog->functions.entries[place->function - 1].key;
    return (struct frame_description){.address = place->address,
                                      .mapping = place->mapping,
                                      .name = catalog_text(catalog, function->name),
                                      .linker_name = catalog_text(catalog, function->linker_name),
                                      .file = catalog_text(catalog, function->file),
                                      .line = place->line,
                                      .inlined_into = place->inlined_into,
                                      .stable_name = catalog_text(catalog, function->stable_name)};
}

static uint32_t copy_mapping(struct catalog *catalog, const struct catalog *from, uint32_t id)
{
    struct mapping mapping = *(const struct mapping *)from->mappings.entries[id - 1].key;
    mapping.file = catalog_string(catalog, catalog_text(from, mapping.file));
    mapping.build_id = catalog_string(catalog, catalog_text(from, mapping.build_id));
    return catalog_mapping(catalog, &mapping);
}

/* `caller` is this catalog's id for the frame that the location was inlined into, or 0. */
static uint32_t copy_frame(struct catalog *catalog, const struct catalog *from, uint32_t location,
                           uint32_t caller)
{
    struct frame_description frame = catalog_describe(from, location);
    if (frame.mapping && catalog->mappings.count == 0)
        copy_mapping(catalog, from, 1);
    if (frame.mapping)
        frame.mapping = copy_mapping(catalog, from, frame.mapping);
    frame.inlined_into = caller;
    return catalog_frame(catalog, &frame);
}

/* An inlined frame refers to its caller, so the outermost is copied first. */
uint32_t catalog_copy_location(struct catalog *catalog, const struct catalog *from,
                               uint32_t location)
{
    struct VECTOR(uint32_t) inlined = {0};
    for (uint32_t caller; (caller = catalog_describe(from, location).inlined_into);
         location = caller)
        vector_add(&inlined, location);
    uint32_t copy = inlined.failed ? 0 : copy_frame(catalog, from, location, 0);
    while (copy && inlined.count > 0)
        copy = copy_frame(catalog, from, inlined.items[--inlined.count], copy);
    vector_free(&inlined);
    return copy;
}

void catalog_add_numeric_label(struct catalog *catalog, const char *name, const char *unit)
{
    int32_t number = intern(&catalog->numeric_labels, name, strlen(name));
    if (number != INTERN_FAILED)
        catalog->numeric_labels.entries[number].value = catalog_string(catalog, unit);
}

void catalog_copy_numeric_labels(struct catalog *catalog, const struct catalog *from)
{
    for (uint32_t i = 0; i < from->numeric_labels.count; i++) {
        const struct interned *label = &from->numeric_labels.entries[i];
        catalog_add_numeric_label(catalog, label->key, catalog_text(from, (uint32_t)label->value));
    }
}

uint32_t catalog_incomplete(struct catalog *catalog, const char *reason)
{
    char name[LONGEST_REASON];
    (void)snprintf(name, sizeof name, "[incomplete: %s]", reason);
    return catalog_location(catalog, 0, 0, name, "");
}

void catalog_set_closed(struct catalog *catalog, bool is_closed)
{
    catalog->strings.is_closed = is_closed;
    catalog->functions.is_closed = is_closed;
    catalog->locations.is_closed = is_closed;
}

size_t catalog_bytes(const struct catalog *catalog)
{
    return catalog->strings.bytes + catalog->mappings.bytes + catalog->functions.bytes +
           catalog->locations.bytes + catalog->numeric_labels.bytes;
}

void catalog_free(struct catalog *catalog)
{
    intern_free(&catalog->strings);
    intern_free(&catalog->mappings);
    intern_free(&catalog->functions);
    intern_free(&catalog->locations);
    intern_free(&catalog->numeric_labels);
}

uint32_t catalog_location_name(const struct catalog *catalog, uint32_t location)
{
    const struct location *place = catalog->locations.entries[location - 1].key;
    const struct function *function = catalog->functions.entries[place->function - 1].key;
    return function->name;
}

const char *catalog_stable_name(const struct catalog *catalog, uint32_t location)
{
    const struct frame_description frame = catalog_describe(catalog, location);
    return *frame.stable_name ? frame.stable_name : frame.name;
}
