/* The schema is proto/profile.proto in google/pprof. The top-level fields may come in any order,
 * and samples refer to locations, which refer to functions and strings. So the file is read in
 * three passes: first the strings, functions and header, then the locations, and last the samples.
 * Only one field is unpacked at a time, which keeps the memory in use small. */
#include "profile/formats/pprof_reader.h"

#include "profile/formats/pprof.h"
#include "profile/formats/protobuf_fields.h"
#include "profile/model/comments.h"
#include "profile/model/labels.h"

#include <errno.h>
#include <inttypes.h>
#include <pprof.pb-c.h>

#define NOT_PPROF                                                                                  \
    "it is not a pprof, gperftools or folded profile; speedscope, Firefox, CSV and HTML files "    \
    "cannot be read back"
#define DAMAGED "it is damaged: "
#define TOO_LARGE "it is too large: "
#define NO_MEMORY "out of memory"

/* In a longer chain of inlined calls, every so many frames count as a real call. Copying a frame
 * copies its whole chain, so without a bound the work would grow with the square of its length. */
enum { LONGEST_INLINED_CHAIN = 128 };
enum { MOST_DEPTH = 1 << 20, MOST_LABEL_BYTES = 1 << 20 };
enum { MOST_BYTES = 1 << 30, MOST_FRAMES = 1 << 30, MOST_COMMENT_BYTES = 1 << 16 };

/* Field numbers in the Profile message. All other fields make up what is called the header here. */
enum field_number { FIELD_SAMPLE = 2, FIELD_LOCATION = 4, FIELD_FUNCTION = 5, FIELD_STRING = 6 };

static const double largest_total = 0x1p62;
/* Within these limits, a start, an offset from it and a length add up without overflow. */
static const int64_t latest_start = INT64_C(1) << 62;
static const int64_t longest_time = INT64_C(1) << 60;

/* The fields are indexes into the string table. */
struct function_names {
    int64_t name;
    int64_t system_name;
    int64_t file;
};

struct numbers VECTOR(uint32_t);

struct reader {
    const Pprof__Profile *message; /* the header */
    struct text header;
    struct text strings; /* the string table, with a terminator after each string */
    struct numbers string_starts;
    uint64_t frames_read;
    struct saved_profile *saved;
    size_t columns[MOST_VALUES]; /* for each of our values, its column in the file */
    double total;
    bool has_values;     /* the chosen column has any that is not 0 */
    size_t used_columns; /* one more than the last column that has any */
    /* These three tables are keyed by the file's ids. A mapping's value is its id in our catalog. A
     * function's is an index into `function_names`, plus one. A location's is an index into
     * `frames`. */
    struct intern_table mappings;
    struct intern_table functions;
    struct intern_table locations;
    struct VECTOR(struct function_names) function_names;
    /* For each location: our ids for its inlined calls and for itself, and then 0. */
    struct numbers frames;
};

static bool fail(struct saved_profile *saved, const char *error)
{
    if (saved->error.length == 0)
        text_add(&saved->error, error);
    return false;
}

static const char *string_at(const struct reader *reader, int64_t index)
{
    if (index >= 0 && (uint64_t)index < reader->string_starts.count)
        return reader->strings.bytes + reader->string_starts.items[index];
    fail(reader->saved, DAMAGED "it refers to a string that it does not have");
    return "";
}

static uint32_t keep_string(const struct reader *reader, int64_t index)
{
    return catalog_string(&reader->saved->catalog, string_at(reader, index));
}

static void store_by_id(const struct reader *reader, struct intern_table *table, uint64_t id,
                        uint64_t value)
{
    int32_t number = intern(table, &id, sizeof id);
    if (number == INTERN_FAILED)
        fail(reader->saved, NO_MEMORY);
    else
        table->entries[number].value = value;
}

/* Returns the value that is stored for an id, or 0 if the id is unknown. */
static uint64_t find_by_id(const struct intern_table *table, uint64_t id)
{
    const struct interned *entry = intern_find(table, &id, sizeof id);
    return entry ? entry->value : 0;
}

static struct value_type keep_type(const struct reader *reader, const Pprof__ValueType *type)
{
    uint32_t name = type ? keep_string(reader, type->type) : 0;
    uint32_t unit = type ? keep_string(reader, type->unit) : 0;
    return (struct value_type){.name = catalog_text(&reader->saved->catalog, name),
                               .unit = catalog_text(&reader->saved->catalog, unit)};
}

static bool find_column(const struct reader *reader, const char *name, size_t *column)
{
    for (size_t i = 0; i < reader->message->n_sample_type; i++) {
        if (strcmp(string_at(reader, reader->message->sample_type[i]->type), name) == 0) {
            *column = i;
            return true;
        }
    }
    return false;
}

static bool fail_for_value(const struct reader *reader, const char *value)
{
    reader->saved->lacks_value = true;
    text_format(&reader->saved->error, "it has no sample type \"%s\", only", value);
    for (size_t i = 0; i < reader->message->n_sample_type; i++)
        text_format(&reader->saved->error, "%s %s", i ? "," : "",
                    string_at(reader, reader->message->sample_type[i]->type));
    return false;
}

/* If the chosen value belongs to one of our own profile types, this keeps the type's count column
 * too, so that a converted file is what the agent would have written. */
static void add_count(struct reader *reader)
{
    struct profile_type *type = &reader->saved->type;
    for (const struct profile_type *ours = profile_types; ours < profile_types + PROFILE_KINDS;
         ours++) {
        size_t count_column;
        if (type->value_count == 1 && ours->value_count == MOST_VALUES &&
            strcmp(ours->values[1].name, type->values[0].name) == 0 &&
            find_column(reader, ours->values[0].name, &count_column)) {
            type->values[1] = type->values[0];
            type->values[0] = ours->values[0];
            type->value_count = MOST_VALUES;
            type->folded_value = ours->folded_value;
            reader->columns[1] = reader->columns[0];
            reader->columns[0] = count_column;
        }
    }
}

static int64_t or_zero(int64_t time, int64_t most)
{
    return time >= 0 && time <= most ? time : 0;
}

/* Makes an interval from an offset and a length in nanoseconds. Its start is 0 if they make no
 * sense, or if the profile has no start. */
static struct interval interval_from(const struct profile *profile, int64_t offset, int64_t length)
{
    bool is_sane = profile->start_nanoseconds > 0 && offset > -profile->start_nanoseconds &&
                   offset <= longest_time && length >= 0 && length <= longest_time;
    return is_sane ? (struct interval){profile->start_nanoseconds + offset, length}
                   : (struct interval){0};
}

static void read_times(const struct reader *reader)
{
    const Pprof__Profile *message = reader->message;
    struct profile *profile = &reader->saved->profile;
    int64_t left = longest_time;
    profile->start_nanoseconds = or_zero(message->time_nanos, latest_start);
    profile->duration_nanoseconds = or_zero(message->duration_nanos, longest_time);
    profile->timeline.resolution = or_zero(message->time_resolution, longest_time);
    for (size_t i = 0; i < message->n_pause; i++) {
        const Pprof__Pause *theirs = message->pause[i];
        const struct pause pause = {interval_from(profile, theirs->start, theirs->length),
                                    or_zero(theirs->nanoseconds, left), theirs->count, theirs->pid};
        left -= pause.nanoseconds;
        if (pause.when.start)
            pauses_append(&reader->saved->pauses, pause);
    }
    for (size_t i = 0; i < message->n_recording; i++) {
        const Pprof__Recording *theirs = message->recording[i];
        vector_add(&reader->saved->recordings,
                   interval_from(profile, theirs->start, theirs->length));
    }
}

static bool read_header(struct reader *reader, const char *value)
{
    const Pprof__Profile *message = reader->message;
    struct saved_profile *saved = reader->saved;
    reader->columns[0] = message->n_sample_type - 1;
    if (!value && message->default_sample_type)
        find_column(reader, string_at(reader, message->default_sample_type), &reader->columns[0]);
    if (value && !find_column(reader, value, &reader->columns[0]))
        return fail_for_value(reader, value);
    struct value_type shown = keep_type(reader, message->sample_type[reader->columns[0]]);
    saved->type = (struct profile_type){
        .name = shown.name, .value_count = 1, .period = keep_type(reader, message->period_type)};
    saved->type.values[0] = shown;
    add_count(reader);
    saved->profile.period = message->period;
    read_times(reader);
    for (size_t i = 0; i < message->n_comment && saved->comments.length < MOST_COMMENT_BYTES; i++) {
        const char *comment = string_at(reader, message->comment[i]);
        if (strncmp(comment, RESOLUTION_COMMENT, strlen(RESOLUTION_COMMENT)) != 0)
            text_add_bytes(&saved->comments, comment, strlen(comment) + 1);
    }
    return true;
}

static void read_mapping(struct reader *reader, const Pprof__Mapping *theirs)
{
    const struct mapping mapping = {.start = theirs->memory_start,
                                    .end = theirs->memory_limit,
                                    .file_offset = theirs->file_offset,
                                    .file = keep_string(reader, theirs->filename),
                                    .build_id = keep_string(reader, theirs->build_id),
                                    .has_line_table = !theirs->has_functions};
    store_by_id(reader, &reader->mappings, theirs->id,
                catalog_mapping(&reader->saved->catalog, &mapping));
}

static void add_address(struct text *name, const struct catalog *catalog, uint32_t mapping_id,
                        uint64_t address)
{
    const struct mapping *mapping = mapping_id ? catalog->mappings.entries[mapping_id - 1].key : 0;
    if (mapping && mapping->file) {
        text_format(name, "%s+", path_leaf(catalog_text(catalog, mapping->file)));
        address += mapping->file_offset - mapping->start;
    }
    text_format(name, "0x%" PRIx64, address);
}

/* Returns our id for one line of a location, or 0 after an error. */
static uint32_t read_frame(struct reader *reader, const Pprof__Location *location,
                           const Pprof__Line *line, uint32_t inlined_into)
{
    struct catalog *catalog = &reader->saved->catalog;
    uint64_t function = find_by_id(&reader->functions, line->function_id);
    struct frame_description frame = {
        .address = location->address,
        .mapping = (uint32_t)find_by_id(&reader->mappings, location->mapping_id),
        .name = "",
        .line = (uint32_t)or_zero(line->line, UINT32_MAX),
        .inlined_into = inlined_into};
    struct text address = {0};
    if (line->function_id && !function)
        fail(reader->saved, DAMAGED "a location refers to a function that it does not have");
    if (function) {
        const struct function_names *names = &reader->function_names.items[function - 1];
        frame.name = string_at(reader, names->name);
        frame.linker_name = string_at(reader, names->system_name);
        frame.file = string_at(reader, names->file);
        frame.name = *frame.name ? frame.name : frame.linker_name;
    }
    if (!*frame.name) {
        add_address(&address, catalog, frame.mapping, location->address);
        frame.name = text_string(&address);
    }
    uint32_t id = catalog_frame(catalog, &frame);
    if (!id)
        fail(reader->saved, NO_MEMORY);
    text_free(&address);
    return id;
}

/* Returns false if any error has been recorded. Exceeding a limit on memory counts as one. */
static bool can_continue(const struct reader *reader)
{
    struct saved_profile *saved = reader->saved;
    size_t kept = reader->strings.length +
                  (reader->string_starts.count + reader->frames.count) * sizeof(uint32_t) +
                  reader->function_names.count * sizeof(struct function_names) +
                  reader->functions.bytes + reader->locations.bytes +
                  catalog_bytes(&saved->catalog) + profile_bytes(&saved->profile);
    if (reader->header.failed || reader->strings.failed || reader->string_starts.failed ||
        reader->frames.failed || reader->function_names.failed || saved->pauses.failed ||
        saved->recordings.failed)
        fail(saved, NO_MEMORY);
    if (kept > MOST_BYTES)
        fail(saved, TOO_LARGE "its names and distinct stacks take more than 1 GiB");
    if (reader->header.length > LARGEST_FIELD)
        fail(saved, TOO_LARGE "its mappings, types and comments take more than 4 MiB");
    return saved->error.length == 0 && !saved->error.failed;
}

/* The lines are innermost first, and each refers to the next, so they are read from the end. */
static void read_location(struct reader *reader, const Pprof__Location *location)
{
    const Pprof__Line no_line = PPROF__LINE__INIT;
    size_t first = reader->frames.count;
    size_t count = location->n_line ? location->n_line : 1;
    store_by_id(reader, &reader->locations, location->id, first);
    for (size_t i = 0; i <= count; i++)
        vector_add(&reader->frames, 0);
    for (size_t i = count; i-- > 0 && can_continue(reader);) {
        uint32_t *frame = &reader->frames.items[first + i];
        bool is_inlined = (count - 1 - i) % LONGEST_INLINED_CHAIN != 0;
        *frame = read_frame(reader, location, location->n_line ? location->line[i] : &no_line,
                            is_inlined ? frame[1] : 0);
    }
}

static bool add_locations(struct reader *reader, const Pprof__Sample *sample, struct numbers *ids)
{
    for (size_t i = 0; i < sample->n_location_id; i++) {
        uint64_t at = find_by_id(&reader->locations, sample->location_id[i]);
        if (!at)
            return fail(reader->saved,
                        DAMAGED "a sample refers to a location that it does not have");
        for (; reader->frames.items[at]; at++)
            vector_add(ids, reader->frames.items[at]);
        if (ids->count > MOST_DEPTH)
            return fail(reader->saved, TOO_LARGE "a stack has more than a million frames");
    }
    reader->frames_read += ids->count;
    if (reader->frames_read > MOST_FRAMES)
        return fail(reader->saved, TOO_LARGE "its samples have more than a billion frames");
    uint32_t none = ids->count ? 0 : catalog_incomplete(&reader->saved->catalog, "no frames");
    if (none)
        vector_add(ids, none);
    return (ids->count > 0 && !ids->failed) || fail(reader->saved, NO_MEMORY);
}

static bool read_values(struct reader *reader, const Pprof__Sample *sample, double *values)
{
    if (sample->n_value != reader->message->n_sample_type)
        return fail(reader->saved, DAMAGED "a sample does not have one value for each type");
    for (size_t i = reader->used_columns; i < sample->n_value; i++)
        reader->used_columns = sample->value[i] ? i + 1 : reader->used_columns;
    reader->has_values |= sample->value[reader->columns[reader->saved->type.value_count - 1]] != 0;
    for (unsigned i = 0; i < reader->saved->type.value_count; i++) {
        values[i] = (double)sample->value[reader->columns[i]];
        reader->total += values[i];
        if (values[i] < 0)
            return fail(reader->saved, "it has negative values, as a difference of two profiles "
                                       "does; give one of the two");
    }
    return reader->total < largest_total || fail(reader->saved, DAMAGED "its total overflows");
}

static bool is_time_label(const struct reader *reader, const Pprof__Label *label, const char *name)
{
    const int64_t most = longest_time / NANOSECONDS_IN_PPROF_TIME_UNIT;
    return !label->str && label->num >= -most && label->num <= most &&
           strcmp(string_at(reader, label->key), name) == 0 &&
           strcmp(string_at(reader, label->num_unit), PPROF_TIME_UNIT) == 0;
}

static struct interval read_time(const struct reader *reader, const Pprof__Sample *sample)
{
    const Pprof__Label *time = NULL;
    int64_t length = 0;
    for (size_t i = 0; i < sample->n_label; i++) {
        if (is_time_label(reader, sample->label[i], PPROF_TIME_LABEL))
            time = sample->label[i];
        else if (is_time_label(reader, sample->label[i], PPROF_DURATION_LABEL))
            length = sample->label[i]->num * NANOSECONDS_IN_PPROF_TIME_UNIT;
    }
    if (!time)
        return (struct interval){0};
    return interval_from(&reader->saved->profile, time->num * NANOSECONDS_IN_PPROF_TIME_UNIT,
                         length);
}

/* A number is kept as its digits. As in pprof, a label with no text, number or unit is none. */
static void read_label(const struct reader *reader, const Pprof__Label *label, struct text *labels)
{
    const char *name = string_at(reader, label->key);
    if (label->str) {
        labels_append(labels, name, string_at(reader, label->str));
    } else if (label->num || label->num_unit) {
        text_format(labels, "%s%c%" PRId64 "%c", name, '\0', label->num, '\0');
        catalog_add_numeric_label(&reader->saved->catalog, name,
                                  string_at(reader, label->num_unit));
    }
}

static bool read_labels(const struct reader *reader, const Pprof__Sample *sample, bool has_time,
                        struct text *labels)
{
    for (size_t i = 0; i < sample->n_label; i++) {
        const Pprof__Label *label = sample->label[i];
        if (has_time && (is_time_label(reader, label, PPROF_TIME_LABEL) ||
                         is_time_label(reader, label, PPROF_DURATION_LABEL)))
            continue;
        read_label(reader, label, labels);
        if (labels->length > MOST_LABEL_BYTES)
            return fail(reader->saved, TOO_LARGE "a sample's labels take more than 1 MiB");
    }
    return !labels->failed || fail(reader->saved, NO_MEMORY);
}

static void read_sample(struct reader *reader, const Pprof__Sample *sample)
{
    const struct interval when = read_time(reader, sample);
    struct stack stack = {0};
    struct numbers ids = {0};
    struct text labels = {0};
    if (read_labels(reader, sample, when.start != 0, &labels) &&
        read_values(reader, sample, stack.values) && add_locations(reader, sample, &ids)) {
        stack.locations = ids.items;
        stack.depth = ids.count;
        stack.labels = labels.bytes;
        stack.labels_size = labels.length;
        if (!profile_add_at(&reader->saved->profile, &stack, when))
            fail(reader->saved, NO_MEMORY);
    }
    vector_free(&ids);
    text_free(&labels);
}

static ProtobufCMessage *unpack(const struct reader *reader, const ProtobufCMessageDescriptor *type,
                                struct span bytes)
{
    errno = 0;
    ProtobufCMessage *message = protobuf_c_message_unpack(type, NULL, bytes.size, bytes.bytes);
    if (!message)
        fail(reader->saved, errno == ENOMEM ? NO_MEMORY : NOT_PPROF);
    return message;
}

static void read_function(struct reader *reader, const Pprof__Function *function)
{
    const struct function_names names = {function->name, function->system_name, function->filename};
    if (vector_add(&reader->function_names, names))
        store_by_id(reader, &reader->functions, function->id, reader->function_names.count);
}

/* The first pass: keeps the strings and functions, and collects the header's fields. */
static bool take_names(void *argument, const struct field *field)
{
    struct reader *reader = argument;
    if (field->number == FIELD_STRING && field->has_length) {
        vector_add(&reader->string_starts, (uint32_t)reader->strings.length);
        text_add_bytes(&reader->strings, field->content.bytes, field->content.size);
        text_add_bytes(&reader->strings, "", 1);
    } else if (field->number == FIELD_FUNCTION && field->has_length) {
        void *function = unpack(reader, &pprof__function__descriptor, field->content);
        if (function)
            read_function(reader, function);
        protobuf_c_message_free_unpacked(function, NULL);
    } else if (field->has_length &&
               (field->number == FIELD_SAMPLE || field->number == FIELD_LOCATION)) {
        return true;
    } else {
        text_add_bytes(&reader->header, field->whole.bytes, field->whole.size);
    }
    return can_continue(reader);
}

static bool take_location(void *argument, const struct field *field)
{
    if (field->number != FIELD_LOCATION)
        return true;
    void *location = unpack(argument, &pprof__location__descriptor, field->content);
    if (location)
        read_location(argument, location);
    protobuf_c_message_free_unpacked(location, NULL);
    return can_continue(argument);
}

static bool take_sample(void *argument, const struct field *field)
{
    if (field->number != FIELD_SAMPLE)
        return true;
    void *sample = unpack(argument, &pprof__sample__descriptor, field->content);
    if (sample)
        read_sample(argument, sample);
    protobuf_c_message_free_unpacked(sample, NULL);
    return can_continue(argument);
}

static bool read_fields(struct reader *reader, struct span file,
                        bool (*take)(void *argument, const struct field *field))
{
    static const char *const errors[] = {
        [FIELDS_MALFORMED] = (NOT_PPROF),
        [FIELDS_BAD_GZIP] = "its gzip data is damaged or cut short",
        [FIELDS_TOO_LARGE] = (TOO_LARGE "the limits are 1 GiB uncompressed, and 4 MiB a record"),
        [FIELDS_NO_MEMORY] = NO_MEMORY};
    const char *error = errors[fields_read(file, take, reader)];
    return error ? fail(reader->saved, error) : can_continue(reader);
}

static void read_rest(struct reader *reader, struct span file, const char *value)
{
    const Pprof__Profile *message = reader->message;
    if (message->n_sample_type == 0 || reader->strings.length == 0) {
        fail(reader->saved, NOT_PPROF);
        return;
    }
    if (!read_header(reader, value))
        return;
    for (size_t i = 0; i < message->n_mapping; i++)
        read_mapping(reader, message->mapping[i]);
    /* Index 0 is left unused, since it stands for an unknown location. */
    vector_add(&reader->frames, 0);
    if (read_fields(reader, file, take_location))
        read_fields(reader, file, take_sample);
}

/* If the type that was read is empty, this appends the name of the last one that is not. */
static bool parse(struct span file, const char *value, struct saved_profile *saved,
                  struct text *other_value)
{
    struct reader reader = {.saved = saved};
    void *header = NULL;
    *saved = (struct saved_profile){
        .profile = {.type = &saved->type, .catalog = &saved->catalog, .pauses = &saved->pauses}};
    if (file.size == 0)
        fail(saved, "it is empty");
    else if (read_fields(&reader, file, take_names))
        reader.message = header =
            unpack(&reader, &pprof__profile__descriptor, span_of(&reader.header));
    if (header)
        read_rest(&reader, file, value);
    if (header && !reader.has_values && reader.used_columns > 0)
        text_add(other_value,
                 string_at(&reader, reader.message->sample_type[reader.used_columns - 1]->type));
    protobuf_c_message_free_unpacked(header, NULL);
    vector_free(&reader.function_names);
    text_free(&reader.header);
    text_free(&reader.strings);
    vector_free(&reader.string_starts);
    vector_free(&reader.frames);
    intern_free(&reader.mappings);
    intern_free(&reader.functions);
    intern_free(&reader.locations);
    return saved->error.length == 0 && !saved->error.failed;
}

bool saved_parse(struct span file, const char *value, struct saved_profile *saved)
{
    struct text other_value = {0};
    struct text unused = {0};
    bool is_read = parse(file, value, saved, &other_value);
    if (is_read && !value && other_value.length > 0) {
        saved_free(saved);
        is_read = parse(file, other_value.bytes, saved, &unused);
    }
    text_free(&other_value);
    text_free(&unused);
    return is_read;
}

void saved_free(struct saved_profile *saved)
{
    profile_clear(&saved->profile);
    catalog_free(&saved->catalog);
    vector_free(&saved->pauses);
    vector_free(&saved->recordings);
    text_free(&saved->comments);
    text_free(&saved->warning);
    text_free(&saved->error);
}
