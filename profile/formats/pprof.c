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

#include <errno.h>
#include <pprof.pb-c.h>
#include <stdlib.h>
#include <string.h>

/* What the locations in a mapping have. */
struct mapping_details {
    bool has_files;
    bool has_lines;
    bool has_inlining;
};

struct writer {
    struct gzip out;
    const struct profile *profile;
    struct pprof_part *part;
    struct intern_table strings;
    bool *has_mapping; /* by id, whether the entry has been written */
    bool *has_function;
    bool *has_location;
    struct mapping_details *details;      /* by id */
    struct VECTOR(uint64_t) location_ids; /* these two are the current sample's */
    struct VECTOR(Pprof__Label) labels;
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
    /* pprof reads a mapping's file for names and lines only if none of these is set. */
    if (writer->part->is_for_server || !ours->has_line_table) {
        mapping.has_functions = true;
        mapping.has_filenames = writer->details[id].has_files;
        mapping.has_line_numbers = writer->details[id].has_lines;
        mapping.has_inline_frames = writer->details[id].has_inlining;
    }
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
    function.filename = put_name(writer, ours->file);
    PUT_ENTRY(writer, function, &function);
}

static const struct location *location_at(const struct writer *writer, uint32_t id)
{
    return writer->profile->catalog->locations.entries[id - 1].key;
}

/* Returns how many of these frames make up one of pprof's locations: an inlined frame and all that
 * it was inlined into. If a filter has removed any of those, the frame stands alone. */
static size_t count_lines(const struct writer *writer, const uint32_t *frames, size_t depth)
{
    for (size_t i = 0;; i++) {
        uint32_t caller = location_at(writer, frames[i])->inlined_into;
        if (!caller)
            return i + 1;
        if (i + 1 == depth || frames[i + 1] != caller)
            return 1;
    }
}

/* Returns the id in the file, which is that of the innermost frame. An inlined frame that stands
 * alone gets an id above the catalog's. */
static uint32_t put_location(struct writer *writer, const uint32_t *frames, size_t count)
{
    const struct location *ours = location_at(writer, frames[0]);
    bool stands_alone = count == 1 && ours->inlined_into;
    uint32_t id = frames[0] + (stands_alone ? writer->profile->catalog->locations.count : 0);
    if (!is_new(writer->has_location, id))
        return id;
    Pprof__Line *lines = calloc(count, sizeof *lines);
    Pprof__Location location = PPROF__LOCATION__INIT;
    location.id = id;
    location.mapping_id = ours->mapping;
    location.address = ours->address;
    location.line = calloc(count, sizeof(Pprof__Line *));
    location.n_line = lines && location.line ? count : 0;
    writer->out.file->failed |= location.n_line == 0;
    put_mapping(writer, ours->mapping);
    for (size_t i = 0; i < location.n_line; i++) {
        const struct location *frame = location_at(writer, frames[i]);
        put_function(writer, frame->function);
        pprof__line__init(&lines[i]);
        lines[i].function_id = frame->function;
        lines[i].line = frame->line;
        location.line[i] = &lines[i];
    }
    PUT_ENTRY(writer, location, &location);
    free(location.line);
    free(lines);
    return id;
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
    header.time_resolution = profile->timeline.resolution;
    pprof__profile__pack_to_buffer(&header, &writer->out.buffer);
    if (profile->catalog->mappings.count > 0)
        put_mapping(writer, 1);
    struct text comments = {0};
    comments_add_limits(&comments);
    /* A server may get the profile in parts, so it is not told the totals. */
    if (!writer->part->is_for_server)
        comments_add_facts(&comments, profile);
    comments_add_resolution(&comments, profile);
    for (size_t at = 0; at < comments.length; at += strlen(comments.bytes + at) + 1)
        PUT_ENTRY(writer, comment, put_string(writer, comments.bytes + at));
    text_free(&comments);
}

static void put_pauses(struct writer *writer)
{
    const struct pauses *pauses = writer->profile->pauses;
    for (size_t i = 0; pauses && i < pauses->count; i++) {
        const struct pause *ours = &pauses->items[i];
        Pprof__Pause pause = PPROF__PAUSE__INIT;
        pause.start = profile_elapsed(writer->profile, ours->when.start);
        pause.length = ours->when.length;
        pause.nanoseconds = ours->nanoseconds;
        pause.count = ours->count;
        pause.pid = ours->pid;
        PUT_ENTRY(writer, pause, &pause);
    }
}

static void add_number_label(struct writer *writer, const char *name, int64_t number,
                             const char *unit)
{
    Pprof__Label label = PPROF__LABEL__INIT;
    label.key = put_string(writer, name);
    label.num = number;
    label.num_unit = put_string(writer, unit);
    vector_add(&writer->labels, label);
}

static bool parse_number(const char *text, int64_t *number)
{
    enum { DECIMAL = 10 };
    char *end;
    errno = 0;
    *number = strtoll(text, &end, DECIMAL);
    return end != text && !*end && errno == 0;
}

static void add_label(struct writer *writer, const struct label *ours)
{
    const struct catalog *catalog = writer->profile->catalog;
    const struct interned *unit =
        intern_find(&catalog->numeric_labels, ours->name, strlen(ours->name));
    int64_t number;
    if (unit && parse_number(ours->value, &number)) {
        add_number_label(writer, ours->name, number, catalog_text(catalog, (uint32_t)unit->value));
        return;
    }
    Pprof__Label label = PPROF__LABEL__INIT;
    label.key = put_string(writer, ours->name);
    label.str = put_string(writer, ours->value);
    vector_add(&writer->labels, label);
}

/* Makes a stack's locations and labels the current ones. */
static void prepare_stack(struct writer *writer, const struct stack *stack)
{
    const struct pprof_part *part = writer->part;
    writer->location_ids.count = 0;
    for (size_t i = 0, count; i < stack->depth; i += count) {
        count = count_lines(writer, stack->locations + i, stack->depth - i);
        if (writer->location_ids.count + 1 == part->most_depth && i + count < stack->depth) {
            vector_add(&writer->location_ids, put_location(writer, &part->cut_root, 1));
            break;
        }
        uint32_t id = put_location(writer, stack->locations + i, count);
        vector_add(&writer->location_ids, id);
    }
    writer->labels.count = 0;
    for (struct label label = {0}; label_next(stack->labels, stack->labels_size, &label);) {
        if (!labels_have_alike(part->skipped, part->skipped_size, label.name))
            add_label(writer, &label);
    }
}

/* Writes a sample of the current stack. Its values are what `sums` has gained since `earlier`.
 * Rounding the sums, and not each gain, keeps the total of many fractions right. */
static void put_sample(struct writer *writer, const double *earlier, const double *sums)
{
    Pprof__Sample sample = PPROF__SAMPLE__INIT;
    int64_t values[2 * MOST_VALUES];
    for (unsigned i = 0; i < writer->column_count; i++)
        values[i] = rounded(sums[writer->columns[i]]) - rounded(earlier[writer->columns[i]]);
    sample.n_value = writer->column_count;
    sample.value = values;
    sample.n_location_id = writer->location_ids.count;
    sample.location_id = writer->location_ids.items;
    sample.label = calloc(writer->labels.count + 1, sizeof(Pprof__Label *));
    writer->out.file->failed |=
        !sample.label || writer->labels.failed || writer->location_ids.failed;
    for (; sample.label && sample.n_label < writer->labels.count; sample.n_label++)
        sample.label[sample.n_label] = &writer->labels.items[sample.n_label];
    PUT_ENTRY(writer, sample, &sample);
    free(sample.label);
}

static void put_stacks(struct writer *writer)
{
    const struct profile *profile = writer->profile;
    struct pprof_part *part = writer->part;
    const double none[MOST_VALUES] = {0};
    for (uint32_t count = 0; part->next_stack < profile->stacks.count; count++) {
        bool is_full =
            count == part->most_stacks || (count > 0 && writer->out.taken >= part->most_bytes);
        if (is_full || writer->out.file->failed)
            break;
        const struct stack stack = profile_stack(profile, part->next_stack++);
        prepare_stack(writer, &stack);
        put_sample(writer, none, stack.values);
    }
}

static void add_time_labels(struct writer *writer, struct interval when)
{
    int64_t start = profile_elapsed(writer->profile, when.start) / NANOSECONDS_IN_PPROF_TIME_UNIT;
    int64_t length = when.length / NANOSECONDS_IN_PPROF_TIME_UNIT;
    if (when.start)
        add_number_label(writer, PPROF_TIME_LABEL, start, PPROF_TIME_UNIT);
    if (when.start && length > 0)
        add_number_label(writer, PPROF_DURATION_LABEL, length, PPROF_TIME_UNIT);
}

/* A stack's samples go together, so that gzip stores little more than the time of each. */
static void put_timeline(struct writer *writer)
{
    const struct profile *profile = writer->profile;
    struct timeline_entry *entries = timeline_sorted(&profile->timeline, BY_STACK_THEN_TIME);
    struct stack_values written = {0};
    size_t label_count = 0;
    writer->out.file->failed |= !entries;
    for (size_t i = 0; entries && i < profile->timeline.entries.count; i++) {
        if (i == 0 || entries[i].stack != entries[i - 1].stack) {
            const struct stack stack = profile_stack(profile, entries[i].stack);
            prepare_stack(writer, &stack);
            label_count = writer->labels.count;
            written = (struct stack_values){0};
        }
        const struct stack_values earlier = written;
        for (size_t value = 0; value < MOST_VALUES; value++)
            written.sums[value] += entries[i].values[value];
        writer->labels.count = label_count;
        add_time_labels(writer, entries[i].when);
        put_sample(writer, earlier.sums, written.sums);
    }
    writer->part->next_stack = profile->stacks.count;
    free(entries);
}

static void find_mapping_details(struct writer *writer)
{
    const struct catalog *catalog = writer->profile->catalog;
    for (uint32_t id = 1; id <= catalog->locations.count; id++) {
        const struct frame_description frame = catalog_describe(catalog, id);
        struct mapping_details *details = &writer->details[frame.mapping];
        details->has_files |= *frame.file != '\0';
        details->has_lines |= frame.line != 0;
        details->has_inlining |= frame.inlined_into != 0;
    }
}

/* A recording with no start is put at the profile's. */
static void put_recordings(struct writer *writer)
{
    const struct profile *profile = writer->profile;
    const struct interval span = {profile->start_nanoseconds, profile->duration_nanoseconds};
    for (size_t i = 0; i < writer->part->recordings.count; i++) {
        struct interval when = writer->part->recordings.items[i];
        if (when.start && interval_clip(&when, span.start, interval_end(span)) <= 0)
            continue;
        Pprof__Recording recording = PPROF__RECORDING__INIT;
        recording.start = when.start ? profile_elapsed(profile, when.start) : 0;
        recording.length = when.length;
        PUT_ENTRY(writer, recording, &recording);
    }
}

static void put_profile(struct writer *writer)
{
    bool is_file = !writer->part->is_for_server && !writer->part->is_for_stream;
    if (is_file)
        find_mapping_details(writer);
    put_header(writer);
    if (is_file)
        put_pauses(writer);
    put_recordings(writer);
    if (profile_has_times(writer->profile) && !writer->part->is_for_server)
        put_timeline(writer);
    else
        put_stacks(writer);
}

void pprof_write_part(const struct profile *profile, struct pprof_part *part, struct text *file)
{
    const struct catalog *catalog = profile->catalog;
    struct writer writer = {
        .profile = profile,
        .part = part,
        .has_mapping = calloc(catalog->mappings.count + 1, sizeof(bool)),
        .has_function = calloc(catalog->functions.count + 1, sizeof(bool)),
        .has_location = calloc((size_t)2 * catalog->locations.count + 1, sizeof(bool)),
        .details = calloc(catalog->mappings.count + 1, sizeof(struct mapping_details))};
    (part->is_for_stream ? gzip_start_plain : gzip_start)(&writer.out, file);
    if (writer.has_mapping && writer.has_function && writer.has_location && writer.details)
        put_profile(&writer);
    else
        file->failed = true;
    gzip_finish(&writer.out);
    intern_free(&writer.strings);
    vector_free(&writer.location_ids);
    vector_free(&writer.labels);
    free(writer.has_mapping);
    free(writer.has_function);
    free(writer.has_location);
    free(writer.details);
}

void format_pprof(const struct profile *profile, struct text *file)
{
    struct pprof_part whole = PPROF_WHOLE;
    pprof_write_part(profile, &whole, file);
}
