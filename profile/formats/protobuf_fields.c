#include "profile/formats/protobuf_fields.h"

#include "profile/formats/gzip.h"

enum { GZIP_MAGIC = 0x8b1f };
enum { WIRE_VARINT = 0, WIRE_64_BITS = 1, WIRE_LENGTH = 2, WIRE_32_BITS = 5, WIRE_BITS = 3 };
enum { VARINT_BITS = 7, MORE_FOLLOWS = 0x80, LONGEST_VARINT = 10 };
enum { BUFFER_SIZE = 2 * LARGEST_FIELD };

struct field_reader {
    bool (*take)(void *argument, const struct field *field);
    void *argument;
    struct text buffer; /* bytes that have been decompressed, and not yet taken */
    enum fields_end end;
};

/* Reads a varint and moves past it. Returns false if it is cut short or too long. */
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

/* Parses the field at the start of the bytes. Returns false if it is malformed or incomplete. */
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

/* Hands over each whole field and moves past it. If any bytes are left, the result says why. */
static enum fields_end take_fields(struct span *rest, const struct field_reader *reader)
{
    while (rest->size > 0) {
        struct field field = {0};
        bool is_whole = split(*rest, &field);
        if (field.content.size > LARGEST_FIELD && (is_whole || rest->size > LARGEST_FIELD))
            return FIELDS_TOO_LARGE;
        if (!is_whole)
            return FIELDS_MALFORMED;
        if (!reader->take(reader->argument, &field))
            return FIELDS_STOPPED;
        *rest = span_from(*rest, field.whole.size);
    }
    return FIELDS_ALL_READ;
}

/* Once the buffer is full, takes its whole fields and keeps the start of the next one. */
static bool drain_buffer(void *argument)
{
    struct field_reader *reader = argument;
    struct span rest = span_of(&reader->buffer);
    if (rest.size < BUFFER_SIZE)
        return true;
    reader->end = take_fields(&rest, reader);
    if (rest.size > 0)
        memmove(reader->buffer.bytes, rest.bytes, rest.size);
    text_truncate(&reader->buffer, rest.size);
    return reader->end == FIELDS_ALL_READ ||
           (reader->end == FIELDS_MALFORMED && rest.size < BUFFER_SIZE);
}

enum fields_end fields_read(struct span file, bool (*take)(void *argument, const struct field *),
                            void *argument)
{
    struct field_reader reader = {.take = take, .argument = argument};
    if (span_u16(file, 0) != GZIP_MAGIC)
        return take_fields(&file, &reader);
    enum gzip_result result =
        gzip_inflate(file, LARGEST_MESSAGE, &reader.buffer, drain_buffer, &reader);
    struct span rest = span_of(&reader.buffer);
    enum fields_end end = result == GZIP_DONE        ? take_fields(&rest, &reader)
                          : result == GZIP_STOPPED   ? reader.end
                          : result == GZIP_DAMAGED   ? FIELDS_BAD_GZIP
                          : result == GZIP_TOO_LARGE ? FIELDS_TOO_LARGE
                                                     : FIELDS_NO_MEMORY;
    text_free(&reader.buffer);
    return end;
}
