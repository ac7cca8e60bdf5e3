/* The format is described in docs/cpuprofile-fileformat.html of gperftools. It is a run of records,
 * each of which is a count, a number of words, and those words. The first record is the header, and
 * the last has a count of 0. The others are stacks, innermost address first. After them comes the
 * text of /proc/self/maps. */
#include "profile/formats/gperftools_reader.h"

#include <inttypes.h>

enum header_word { HEADER_COUNT, HEADER_LENGTH, HEADER_VERSION, HEADER_PERIOD };
enum { HEADER_WORDS = 3, WORDS_BEFORE_ADDRESSES = 2, NANOSECONDS_IN_MICROSECOND = 1000 };
enum { HEXADECIMAL = 16, FIELDS_BEFORE_PATH = 5, MOST_DEPTH = 1 << 20, MOST_BYTES = 1 << 30 };

static const double largest_total = 0x1p62;

struct reader {
    struct saved_profile *saved;
    size_t word_size;
    struct VECTOR(struct mapping) mappings; /* by ascending address */
    struct intern_table addresses;          /* each value is a location's id */
    struct VECTOR(uint32_t) locations;
    double total;
};

struct record {
    uint64_t count;
    struct span words;
    struct span rest; /* what follows it in the file */
};

/* Returns 0 if the file does not start with a header. */
static size_t word_size_of(struct span file)
{
    for (size_t size = sizeof(uint32_t); size <= sizeof(uint64_t); size *= 2) {
        if (span_number(file, HEADER_COUNT * size, size) == 0 &&
            span_number(file, HEADER_LENGTH * size, size) == HEADER_WORDS &&
            span_number(file, HEADER_VERSION * size, size) == 0 &&
            span_number(file, HEADER_PERIOD * size, size) > 0)
            return size;
    }
    return 0;
}

bool gperftools_is_profile(struct span start)
{
    return word_size_of(start) != 0;
}

static bool fail(const struct reader *reader, const char *error)
{
    text_add(&reader->saved->error, error);
    return false;
}

/* Moves to the record at the start of `rest`. Returns false if that is cut short. */
static bool next_record(const struct reader *reader, struct record *record)
{
    size_t size = reader->word_size;
    struct span bytes = record->rest;
    uint64_t length = span_number(bytes, size, size);
    size_t start = WORDS_BEFORE_ADDRESSES * size;
    if (bytes.size < start || length > (bytes.size - start) / size)
        return false;
    *record = (struct record){span_number(bytes, 0, size), span_part(bytes, start, length * size),
                              span_from(bytes, start + length * size)};
    return true;
}

/* A line is "START-END PERMISSIONS OFFSET DEVICE INODE PATH". Only code is of interest. */
static void read_mapping(struct reader *reader, char *line)
{
    char *fields[FIELDS_BEFORE_PATH];
    for (size_t i = 0; i < FIELDS_BEFORE_PATH; i++) {
        fields[i] = strsep(&line, " ");
        if (!line)
            return;
        line += strspn(line, " ");
    }
    char *dash;
    struct mapping mapping = {.start = strtoull(fields[0], &dash, HEXADECIMAL),
                              .file_offset = strtoull(fields[2], NULL, HEXADECIMAL)};
    if (*dash != '-' || !strchr(fields[1], 'x') || !*line)
        return;
    mapping.end = strtoull(dash + 1, NULL, HEXADECIMAL);
    mapping.file = catalog_string(&reader->saved->catalog, line);
    vector_add(&reader->mappings, mapping);
}

static int lowest_first(const void *left, const void *right)
{
    const struct mapping *a = left;
    const struct mapping *b = right;
    return (a->start > b->start) - (a->start < b->start);
}

static int compare_address(const void *key, const void *item)
{
    const uint64_t *address = key;
    const struct mapping *mapping = item;
    return *address < mapping->start ? -1 : *address >= mapping->end;
}

static bool read_mappings(struct reader *reader, struct span maps)
{
    struct text text = {0};
    text_add_bytes(&text, maps.bytes, maps.size);
    for (char *rest = text.bytes; rest;)
        read_mapping(reader, strsep(&rest, "\n"));
    vector_sort(&reader->mappings, lowest_first);
    /* The model's first mapping is the program's, and Linux loads that below its libraries. */
    if (reader->mappings.count > 0)
        catalog_mapping(&reader->saved->catalog, reader->mappings.items);
    bool has_memory = !text.failed && !reader->mappings.failed;
    text_free(&text);
    return has_memory || fail(reader, "out of memory");
}

/* Returns the id of an address's location, or 0 if memory ran out. */
static uint32_t locate(struct reader *reader, uint64_t address)
{
    struct catalog *catalog = &reader->saved->catalog;
    int32_t number = intern(&reader->addresses, &address, sizeof address);
    if (number == INTERN_FAILED)
        return 0;
    uint64_t *location = &reader->addresses.entries[number].value;
    if (*location)
        return (uint32_t)*location;
    const struct mapping *mapping = vector_search(&reader->mappings, &address, compare_address);
    struct text name = {0};
    if (mapping)
        text_format(&name, "%s+", path_leaf(catalog_text(catalog, mapping->file)));
    text_format(&name, "0x%" PRIx64,
                mapping ? address - mapping->start + mapping->file_offset : address);
    *location = catalog_location(catalog, address, mapping ? catalog_mapping(catalog, mapping) : 0,
                                 text_string(&name), "");
    text_free(&name);
    return (uint32_t)*location;
}

static bool add_stack(struct reader *reader, const struct record *record)
{
    struct saved_profile *saved = reader->saved;
    size_t size = reader->word_size;
    size_t depth = record->words.size / size;
    double time = (double)record->count * (double)saved->profile.period;
    reader->total += time;
    if (depth == 0 || depth > MOST_DEPTH || reader->total >= largest_total)
        return fail(reader, "it is a damaged gperftools profile: a record is impossible");
    reader->locations.count = 0;
    for (size_t i = 0; i < depth; i++) {
        uint64_t address = span_number(record->words, i * size, size);
        /* The profiler may get the interrupted address both from the signal and from its walk. */
        if (i == 1 && address == span_number(record->words, 0, size))
            continue;
        /* A return address may belong to the next function, but the byte before it is the call. */
        uint32_t location = locate(reader, i == 0 ? address : address - 1);
        if (!location || !vector_add(&reader->locations, location))
            return fail(reader, "out of memory");
    }
    const struct stack stack = {.locations = reader->locations.items,
                                .depth = reader->locations.count,
                                .values = {(double)record->count, time}};
    if (catalog_bytes(&saved->catalog) + profile_bytes(&saved->profile) > MOST_BYTES)
        return fail(reader, "it is too large: its names and distinct stacks take more than 1 GiB");
    return profile_add(&saved->profile, &stack) || fail(reader, "out of memory");
}

static bool read_records(struct reader *reader, struct span file)
{
    size_t size = reader->word_size;
    uint64_t microseconds = span_number(file, HEADER_PERIOD * size, size);
    struct record header = {.rest = file};
    if (size == 0 || !next_record(reader, &header) || microseconds > INT32_MAX)
        return fail(reader, "it is a damaged gperftools profile: its header is impossible");
    reader->saved->profile.period = (int64_t)microseconds * NANOSECONDS_IN_MICROSECOND;
    struct record record = header;
    do {
        if (!next_record(reader, &record))
            return fail(reader, "it is a gperftools profile that is cut short, as happens when the "
                                "program is killed or is still running");
    } while (record.count > 0);
    bool is_good = read_mappings(reader, record.rest);
    for (record = header; is_good && next_record(reader, &record) && record.count > 0;)
        is_good = add_stack(reader, &record);
    return is_good;
}

bool gperftools_parse(struct span file, struct saved_profile *saved)
{
    struct reader reader = {.saved = saved, .word_size = word_size_of(file)};
    *saved = (struct saved_profile){.profile = {.type = &saved->type, .catalog = &saved->catalog},
                                    .type = profile_types[PROFILE_CPU]};
    bool is_read = read_records(&reader, file);
    vector_free(&reader.mappings);
    vector_free(&reader.locations);
    intern_free(&reader.addresses);
    return is_read;
}
