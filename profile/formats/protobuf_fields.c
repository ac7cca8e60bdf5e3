#include "profile/formats/protobuf_fields.h"

#include <stdlib.h>
#include <zlib.h>

enum { GZIP_MAGIC = 0x8b1f, GZIP_WINDOW_BITS = 16 + MAX_WBITS };
enum { WIRE_VARINT = 0, WIRE_64_BITS = 1, WIRE_LENGTH = 2, WIRE_32_BITS = 5, WIRE_BITS = 3 };
enum { VARINT_BITS = 7, MORE_FOLLOWS = 0x80, LONGEST_VARINT = 10 };
enum { BUFFER_SIZE = 2 * LARGEST_FIELD };

struct taker {
    bool (*take)(void *argument, const struct field *field);
    void *argument;
};

/* Returns false if it is cut short or too long. */
static bool read_varint(struct span *rest, uint64_t *value)
{
    *value = 0;
    for (size_t i = 0; i < rest->size && i < LONGEST_VARINT; i++) {
        *value |= (uint64_t)(rest->bytes[i] % MORE_FOLLOWS) << (VARINT_BITS * i);
        if (rest->bytes[i] < MORE_FOLLOWS) {
            *rest = (struct span){rest->bytes + i + 1, rest->size - i - 1};
            return true;
        }
    }
    return false;
}

/* Returns false unless the bytes start with a whole field. */
static bool split(struct span bytes, struct field *field)
{
    struct span rest = bytes;
    uint64_t tag;
    uint64_t size = 0;
    if (!read_varint(&rest, &tag) || tag >> WIRE_BITS == 0)
        return false;
    uint64_t wire = tag % (1U << WIRE_BITS);
    if (wire == WIRE_64_BITS || wire == WIRE_32_BITS)
        size = wire == WIRE_64_BITS ? sizeof(uint64_t) : sizeof(uint32_t);
    else if ((wire != WIRE_VARINT && wire != WIRE_LENGTH) || !read_varint(&rest, &size))
        return false;
    size = wire == WIRE_VARINT ? 0 : size;
    *field = (struct field){tag >> WIRE_BITS,
                            wire == WIRE_LENGTH,
                            {bytes.bytes, bytes.size - rest.size + size},
                            {rest.bytes, size}};
    return size <= rest.size;
}

/* Leaves what is not a whole field. If there is any, the result says why. */
static enum fields_end take_fields(struct span *rest, const struct taker *taker)
{
    while (rest->size > 0) {
        struct field field = {0};
        bool is_whole = split(*rest, &field);
        if (field.content.size > LARGEST_FIELD && (is_whole || rest->size > LARGEST_FIELD))
            return FIELDS_TOO_LARGE;
        if (!is_whole)
            return FIELDS_MALFORMED;
        if (!taker->take(taker->argument, &field))
            return FIELDS_STOPPED;
        *rest = span_from(*rest, field.whole.size);
    }
    return FIELDS_ALL_READ;
}

static enum fields_end inflate_fields(z_stream *stream, uint8_t *buffer, const struct taker *taker)
{
    size_t kept = 0;
    for (size_t total = 0; total <= LARGEST_MESSAGE;) {
        stream->next_out = buffer + kept;
        stream->avail_out = (unsigned)(BUFFER_SIZE - kept);
        int result = inflate(stream, Z_NO_FLUSH);
        if (result == Z_STREAM_END && stream->avail_in > 0) /* gzip files can be joined */
            result = inflateReset(stream);
        if (result != Z_OK && result != Z_STREAM_END)
            return result == Z_MEM_ERROR ? FIELDS_NO_MEMORY : FIELDS_BAD_GZIP;
        struct span rest = {buffer, BUFFER_SIZE - stream->avail_out};
        total += rest.size - kept;
        enum fields_end end = take_fields(&rest, taker);
        bool may_be_cut = end == FIELDS_MALFORMED && rest.size < BUFFER_SIZE;
        if (result == Z_STREAM_END || (end != FIELDS_ALL_READ && !may_be_cut))
            return end;
        kept = rest.size;
        if (kept > 0)
            memmove(buffer, rest.bytes, kept);
    }
    return FIELDS_TOO_LARGE;
}

enum fields_end fields_read(struct span file, bool (*take)(void *argument, const struct field *),
                            void *argument)
{
    const struct taker taker = {take, argument};
    if (span_u16(file, 0) != GZIP_MAGIC)
        return take_fields(&file, &taker);
    z_stream stream = {.next_in = (uint8_t *)file.bytes, .avail_in = (unsigned)file.size};
    uint8_t *buffer = malloc(BUFFER_SIZE);
    enum fields_end end = buffer && inflateInit2(&stream, GZIP_WINDOW_BITS) == Z_OK
                              ? inflate_fields(&stream, buffer, &taker)
                              : FIELDS_NO_MEMORY;
    inflateEnd(&stream);
    free(buffer);
    return end;
}
