/* Writes pprof. The schema is proto/profile.proto in google/pprof, and pprof.proto here has the
 * part that we use.
 *
 * Concatenated protobuf messages parse as one merged message. So the profile is written as many
 * small messages of one entry each, and is never held twice in memory. Each string, mapping,
 * function and location is written when a sample first refers to it. */
#include "profile/formats/pprof.h"

#include "profile/formats/formats.h"
#include "profile/formats/gzip.h"
#include "profile/model/comments.h"
#include "profile/model/labels.h"

#include <pprof.pb-c.h>
#include <stdlib.h>
#include <string.h>

struct writer {
    struct gzip out;
    const struct profile *profile;
    const struct pprof_part *part;
    struct intern_table strings;
    bool *has_mapping; /* by id, whether the entry has been written */
    bool *has_function;
    bool *has_location;
    unsigned column_count;
    unsigned columns[2 * MOST_VALUES]; /* for each column, an index into a stack's values */
};

#define PUT_ENTRY(writer, field, entry)                                                            \
    do {                                                                                           \
        Pprof__Profile piece = PPROF__PROFILE__INIT;                                               \
        __typeof__(*piece.field) only = (entry);                                                   \
        piece.n_##field = 1;                                                                       \
        piece.field = &only;                                                                       \
        pprof__profile__pack_to_buffer(&piece, &(writer)->out.buffer);                             \
    } while (0)

static int64_t put_string(struct writer *writer, const char *string)
{
    uint32_t known = writer->strings.count;
    int32_t number = intern(&writer->strings, string, strlen(string));
    if (writer->strings.count > known) {
        struct text valid = {0};
        text_add_valid(&valid, string, SIZE_MAX);
        PUT_ENTRY(writer, string_table, (char *)text_string(&valid));
        writer->out.file->failed |= valid.failed;
        text_free(&valid);
    }
    writer->out.file->failed |= number == INTERN_FAILED;
    return number;
}

static int64_t put_name(struct writer *writer, uint32_t string)
{
    return put_string(writer, catalog_text(writer->profile->catalog, string));
}

static bool is_new(bool *has, uint32_t id)
{
    bool had = has[id];
    has[id] = true;
    return id != 0 && !had;
}

static void put_mapping(struct writer *writer, uint32_t id)
{
    if (!is_new(writer->has_mapping, id))
        return;
    const struct mapping *ours = writer->profile->catalog->mappings.entries[id - 1].key;
    Pprof__Mapping mapping = PPROF__MAPPING__INIT;
    mapping.id = id;
    mapping.memory_start = ours->start;
    mapping.memory_limit = ours->end;
    mapping.file_offset = ours->file_offset;
    mapping.filename = put_name(writer, ours->file);
    mapping.build_id = put_name(writer, ours->build_id);
    mapping.has_functions = true;
    PUT_ENTRY(writer, mapping, &mapping);
}

/* The system name is the mangled one, or empty. If it equalled the name, pprof would strip what
 * looks like C++ template arguments from the name. */
static void put_function(struct writer *writer, uint32_t id)
{
    if (!is_new(writer->has_function, id))
        return;
    const struct function *ours = writer->profile->catalog->functions.entries[id - 1].key;
    Pprof__Function function = PPROF__FUNCTION__INIT;
    function.id = id;
    bool is_stable = writer->part->is_for_server && ours->stable_name;
    function.name = put_name(writer, is_stable ? ours->stable_name : ours->name);
    function.system_name = put_name(writer, ours->linker_name);
    PUT_ENTRY(writer, function, &function);
}

static void put_location(struct writer *writer, uint32_t id)
{
    if (!is_new(writer->has_location, id))
        return;
    const struct location *ours = writer->profile->catalog->locations.entries[id - 1].key;
    Pprof__Line line = PPROF__LINE__INIT;
    Pprof__Line *lines[] = {&line};
    Pprof__Location location = PPROF__LOCATION__INIT;
    put_mapping(writer, ours->mapping);
    put_function(writer, ours->function);
    line.function_id = ours->function;
    location.id = id;
    location.mapping_id = ours->mapping;
    location.address = ours->address;
    location.n_line = 1;
    location.line = lines;
    PUT_ENTRY(writer, location, &location);
}

static Pprof__ValueType value_type(struct writer *writer, const char *name, const char *unit)
{
    Pprof__ValueType type = PPROF__VALUE_TYPE__INIT;
    type.type = put_string(writer, name);
    type.unit = put_string(writer, unit);
    return type;
}

/* Writes a sample type for each value, under its alias or its name. The caller writes the aliases
 * first, since tools show the last column by default. */
static void put_columns(struct writer *writer, bool aliases)
{
    const struct profile_type *type = writer->profile->type;
    for (unsigned i = 0; i < type->value_count; i++) {
        const char *name = aliases ? type->values[i].alias : type->values[i].name;
        if (!name)
            continue;
        Pprof__ValueType column = value_type(writer, name, type->values[i].unit);
        PUT_ENTRY(writer, sample_type, &column);
        writer->columns[writer->column_count++] = i;
    }
}

static void put_header(struct writer *writer)
{
    const struct profile *profile = writer->profile;
    put_string(writer, "");
    if (writer->part->is_for_server)
        put_columns(writer, true);
    put_columns(writer, false);
    Pprof__ValueType period =
        value_type(writer, profile->type->period.name, profile->type->period.unit);
    Pprof__Profile header = PPROF__PROFILE__INIT;
    header.time_nanos = profile->start_nanoseconds;
    header.duration_nanos = profile->duration_nanoseconds;
    header.period_type = &period;
    header.period = profile->period;
    pprof__profile__pack_to_buffer(&header, &writer->out.buffer);
    if (profile->catalog->mappings.count > 0)
        put_mapping(writer, 1);
    struct text comments = {0};
    comments_add_limits(&comments);
    /* A server may get the profile in parts, so it is not told the totals. */
    if (!writer->part->is_for_server)
        comments_add_facts(&comments, profile);
    for (size_t at = 0; at < comments.length; at += strlen(comments.bytes + at) + 1)
        PUT_ENTRY(writer, comment, put_string(writer, comments.bytes + at));
    text_free(&comments);
}

static size_t put_labels(struct writer *writer, const struct stack *stack, Pprof__Label *labels,
                         Pprof__Label **pointers)
{
    const struct pprof_part *part = writer->part;
    size_t count = 0;
    struct label label = {0};
    while (count < MOST_LABELS_IN_FILE && label_next(stack->labels, stack->labels_size, &label)) {
        if (labels_have_alike(part->skipped, part->skipped_size, label.name))
            continue;
        labels[count] = (Pprof__Label)PPROF__LABEL__INIT;
        labels[count].key = put_string(writer, label.name);
        labels[count].str = put_string(writer, label.value);
        pointers[count] = &labels[count];
        count++;
    }
    return count;
}

static void put_sample(struct writer *writer, const struct stack *stack)
{
    Pprof__Sample sample = PPROF__SAMPLE__INIT;
    Pprof__Label labels[MOST_LABELS_IN_FILE];
    Pprof__Label *pointers[MOST_LABELS_IN_FILE];
    int64_t values[2 * MOST_VALUES];
    bool is_cut = stack->depth > writer->part->most_depth;
    sample.n_location_id = is_cut ? writer->part->most_depth : stack->depth;
    sample.location_id = calloc(sample.n_location_id, sizeof *sample.location_id);
    if (!sample.location_id) {
        writer->out.file->failed = true;
        return;
    }
    for (size_t i = 0; i < sample.n_location_id; i++) {
        bool is_root = i + 1 == sample.n_location_id;
        uint32_t location = is_cut && is_root ? writer->part->cut_root : stack->locations[i];
        put_location(writer, location);
        sample.location_id[i] = location;
    }
    for (unsigned i = 0; i < writer->column_count; i++)
        values[i] = rounded(stack->values[writer->columns[i]]);
    sample.n_value = writer->column_count;
    sample.value = values;
    sample.n_label = put_labels(writer, stack, labels, pointers);
    sample.label = pointers;
    PUT_ENTRY(writer, sample, &sample);
    free(sample.location_id);
}

void pprof_write_part(const struct profile *profile, struct pprof_part *part, struct text *file)
{
    const struct catalog *catalog = profile->catalog;
    struct writer writer = {.profile = profile,
                            .part = part,
                            .has_mapping = calloc(catalog->mappings.count + 1, sizeof(bool)),
                            .has_function = calloc(catalog->functions.count + 1, sizeof(bool)),
                            .has_location = calloc(catalog->locations.count + 1, sizeof(bool))};
    (part->is_plain ? gzip_start_plain : gzip_start)(&writer.out, file);
    file->failed |= !writer.has_mapping || !writer.has_function || !writer.has_location;
    if (!file->failed)
        put_header(&writer);
    for (uint32_t count = 0; !file->failed && part->next_stack < profile->stacks.count; count++) {
        if (count == part->most_stacks || (count > 0 && writer.out.taken >= part->most_bytes))
            break;
        const struct stack stack = profile_stack(profile, part->next_stack++);
        put_sample(&writer, &stack);
    }
    gzip_finish(&writer.out);
    intern_free(&writer.strings);
    free(writer.has_mapping);
    free(writer.has_function);
    free(writer.has_location);
}

void format_pprof(const struct profile *profile, struct text *file)
{
    struct pprof_part whole = PPROF_WHOLE;
    pprof_write_part(profile, &whole, file);
}
