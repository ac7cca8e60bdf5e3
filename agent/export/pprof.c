/* Protocol buffers merge when they are joined. So the profile goes out as many small messages, of
 * one entry each, and is never held twice in memory. */
#include "export/formats.h"

#include "util/limits.h"

#include <pprof.pb-c.h>
#include <stdlib.h>
#include <zlib.h>

enum { CHUNK_SIZE = 4096, GZIP_WINDOW_BITS = 16 + MAX_WBITS, MEMORY_LEVEL = 8 };

struct compressor {
    ProtobufCBuffer buffer; /* first, so that append can find the rest */
    z_stream stream;
    struct text *file;
};

static void compress_bytes(struct compressor *out, const uint8_t *bytes, size_t size, int flush)
{
    out->stream.next_in = (uint8_t *)bytes;
    out->stream.avail_in = (unsigned)size;
    do {
        uint8_t chunk[CHUNK_SIZE];
        out->stream.next_out = chunk;
        out->stream.avail_out = sizeof chunk;
        deflate(&out->stream, flush);
        text_add_bytes(out->file, chunk, sizeof chunk - out->stream.avail_out);
    } while (out->stream.avail_out == 0);
}

static void append(ProtobufCBuffer *buffer, size_t size, const uint8_t *bytes)
{
    compress_bytes((struct compressor *)buffer, bytes, size, Z_NO_FLUSH);
}

#define PUT_ENTRY(out, field, entry)                                                               \
    do {                                                                                           \
        Pprof__Profile piece = PPROF__PROFILE__INIT;                                               \
        __typeof__(*piece.field) only = (entry);                                                   \
        piece.n_##field = 1;                                                                       \
        piece.field = &only;                                                                       \
        pprof__profile__pack_to_buffer(&piece, &(out)->buffer);                                    \
    } while (0)

static void put_header(struct compressor *out, struct profile *profile)
{
    Pprof__ValueType samples = PPROF__VALUE_TYPE__INIT;
    Pprof__ValueType cpu = PPROF__VALUE_TYPE__INIT;
    samples.type = profile_string(profile, "samples");
    samples.unit = profile_string(profile, "count");
    cpu.type = profile_string(profile, "cpu");
    cpu.unit = profile_string(profile, "nanoseconds");
    out->file->failed |= !samples.type || !samples.unit || !cpu.type || !cpu.unit;
    PUT_ENTRY(out, sample_type, &samples);
    PUT_ENTRY(out, sample_type, &cpu);

    Pprof__Profile header = PPROF__PROFILE__INIT;
    header.time_nanos = profile->start_nanoseconds;
    header.duration_nanos = profile->duration_nanoseconds;
    header.period_type = &cpu;
    header.period = profile->period_nanoseconds;
    pprof__profile__pack_to_buffer(&header, &out->buffer);
}

static void put_limits(struct compressor *out, struct profile *profile)
{
    for (enum limit limit = 0; limit < LIMIT_COUNT; limit++) {
        struct text comment = {0};
        if (limits_describe(limit, &comment))
            PUT_ENTRY(out, comment, profile_string(profile, text_string(&comment)));
        text_free(&comment);
    }
}

static void put_sample(struct compressor *out, const struct interned *stack, int64_t period)
{
    const uint32_t *locations = stack->key;
    int64_t values[] = {(int64_t)stack->value, (int64_t)stack->value * period};
    Pprof__Sample sample = PPROF__SAMPLE__INIT;
    sample.n_location_id = stack->size / sizeof *locations;
    sample.location_id = calloc(sample.n_location_id, sizeof *sample.location_id);
    if (!sample.location_id) {
        out->file->failed = true;
        return;
    }
    for (size_t i = 0; i < sample.n_location_id; i++)
        sample.location_id[i] = locations[i];
    sample.n_value = sizeof values / sizeof *values;
    sample.value = values;
    PUT_ENTRY(out, sample, &sample);
    free(sample.location_id);
}

static void put_mapping(struct compressor *out, uint32_t id, const struct mapping *ours)
{
    Pprof__Mapping mapping = PPROF__MAPPING__INIT;
    mapping.id = id;
    mapping.memory_start = ours->start;
    mapping.memory_limit = ours->end;
    mapping.file_offset = ours->file_offset;
    mapping.filename = ours->file;
    mapping.build_id = ours->build_id;
    mapping.has_functions = true;
    PUT_ENTRY(out, mapping, &mapping);
}

static void put_location(struct compressor *out, uint32_t id, const struct location *ours)
{
    Pprof__Line line = PPROF__LINE__INIT;
    Pprof__Line *lines[] = {&line};
    Pprof__Location location = PPROF__LOCATION__INIT;
    line.function_id = ours->function;
    location.id = id;
    location.mapping_id = ours->mapping;
    location.address = ours->address;
    location.n_line = 1;
    location.line = lines;
    PUT_ENTRY(out, location, &location);
}

/* A system name that equals the name would make pprof strip what looks like C++ templates. */
static void put_function(struct compressor *out, uint32_t id, const struct function *ours)
{
    Pprof__Function function = PPROF__FUNCTION__INIT;
    function.id = id;
    function.name = ours->name;
    function.system_name = ours->linker_name;
    PUT_ENTRY(out, function, &function);
}

void format_pprof(struct profile *profile, struct text *file)
{
    struct compressor out = {.buffer = {append}, .file = file};
    if (deflateInit2(&out.stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED, GZIP_WINDOW_BITS, MEMORY_LEVEL,
                     Z_DEFAULT_STRATEGY) != Z_OK) {
        file->failed = true;
        return;
    }
    put_header(&out, profile);
    put_limits(&out, profile);
    for (uint32_t i = 0; i < profile->stacks.count; i++)
        put_sample(&out, &profile->stacks.entries[i], profile->period_nanoseconds);
    for (uint32_t i = 0; i < profile->mappings.count; i++)
        put_mapping(&out, i + 1, profile->mappings.entries[i].key);
    for (uint32_t i = 0; i < profile->locations.count; i++)
        put_location(&out, i + 1, profile->locations.entries[i].key);
    for (uint32_t i = 0; i < profile->functions.count; i++)
        put_function(&out, i + 1, profile->functions.entries[i].key);
    for (uint32_t i = 0; i < profile->strings.count; i++)
        PUT_ENTRY(&out, string_table, profile->strings.entries[i].key);
    compress_bytes(&out, NULL, 0, Z_FINISH);
    deflateEnd(&out.stream);
}
