#include "profile/formats/gzip.h"

enum { CHUNK_SIZE = 4096, GZIP_WINDOW_BITS = 16 + MAX_WBITS, MEMORY_LEVEL = 8, QUICK_LEVEL = 3 };

static void compress_bytes(struct gzip *gzip, const uint8_t *bytes, size_t size, int flush)
{
    gzip->stream.next_in = (uint8_t *)bytes;
    gzip->stream.avail_in = (unsigned)size;
    do {
        uint8_t chunk[CHUNK_SIZE];
        gzip->stream.next_out = chunk;
        gzip->stream.avail_out = sizeof chunk;
        deflate(&gzip->stream, flush);
        text_add_bytes(gzip->file, chunk, sizeof chunk - gzip->stream.avail_out);
    } while (gzip->stream.avail_out == 0);
}

static void append(ProtobufCBuffer *buffer, size_t size, const uint8_t *bytes)
{
    struct gzip *gzip = (struct gzip *)buffer;
    gzip->taken += size;
    if (!gzip->file->failed)
        compress_bytes(gzip, bytes, size, Z_NO_FLUSH);
}

void gzip_start(struct gzip *gzip, struct text *file)
{
    *gzip = (struct gzip){.buffer = {append}, .file = file};
    file->failed |= deflateInit2(&gzip->stream, QUICK_LEVEL, Z_DEFLATED, GZIP_WINDOW_BITS,
                                 MEMORY_LEVEL, Z_DEFAULT_STRATEGY) != Z_OK;
}

static void append_plain(ProtobufCBuffer *buffer, size_t size, const uint8_t *bytes)
{
    struct gzip *gzip = (struct gzip *)buffer;
    gzip->taken += size;
    text_add_bytes(gzip->file, bytes, size);
}

void gzip_start_plain(struct gzip *gzip, struct text *file)
{
    *gzip = (struct gzip){.buffer = {append_plain}, .file = file};
}

void gzip_finish(struct gzip *gzip)
{
    if (gzip->buffer.append == append_plain)
        return;
    if (!gzip->file->failed)
        compress_bytes(gzip, NULL, 0, Z_FINISH);
    deflateEnd(&gzip->stream);
}

enum gzip_result gzip_inflate(struct span file, size_t most, struct text *plain,
                              bool (*drain)(void *argument), void *argument)
{
    z_stream stream = {.next_in = (uint8_t *)file.bytes, .avail_in = (unsigned)file.size};
    int status = inflateInit2(&stream, GZIP_WINDOW_BITS);
    size_t total = 0;
    while (status == Z_OK && !plain->failed && total <= most && (!drain || drain(argument))) {
        uint8_t chunk[CHUNK_SIZE];
        stream.next_out = chunk;
        stream.avail_out = sizeof chunk;
        status = inflate(&stream, Z_NO_FLUSH);
        text_add_bytes(plain, chunk, sizeof chunk - stream.avail_out);
        total += sizeof chunk - stream.avail_out;
        if (status == Z_STREAM_END && stream.avail_in > 0) /* another gzip member follows */
            status = inflateReset(&stream);
    }
    inflateEnd(&stream);
    if (plain->failed || status == Z_MEM_ERROR)
        return GZIP_NO_MEMORY;
    if (total > most)
        return GZIP_TOO_LARGE;
    return status == Z_STREAM_END ? GZIP_DONE : status == Z_OK ? GZIP_STOPPED : GZIP_DAMAGED;
}
