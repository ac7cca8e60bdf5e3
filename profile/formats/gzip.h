/* Compresses and decompresses gzip (RFC 1952) with zlib. The compressor is a protobuf-c buffer, so
 * that a message is compressed as it is packed. */
#pragma once

#include "base/span.h"

#include <protobuf-c/protobuf-c.h>
#include <zlib.h>

struct gzip {
    ProtobufCBuffer buffer; /* must be first, as its callback casts it to this struct */
    z_stream stream;
    struct text *file;
    size_t taken; /* the number of bytes received, before compression */
};

/* Starts compressing into `file`, whose `failed` reports any error. */
void gzip_start(struct gzip *gzip, struct text *file);
/* Like gzip_start, but the bytes go to the text uncompressed. */
void gzip_start_plain(struct gzip *gzip, struct text *file);
void gzip_finish(struct gzip *gzip);

enum gzip_result { GZIP_DONE, GZIP_STOPPED, GZIP_DAMAGED, GZIP_TOO_LARGE, GZIP_NO_MEMORY };

/* Appends the content of a gzip file, or of several joined ones, to `plain`, up to `most` bytes.
 * Unless `drain` is NULL, it is called as the text grows. It may remove bytes from the text, and
 * returns false to stop. */
enum gzip_result gzip_inflate(struct span file, size_t most, struct text *plain,
                              bool (*drain)(void *argument), void *argument);

/* Decompresses all at once. Returns false if the data is damaged, cut short or over `most` bytes.
 */
static inline bool gzip_expand(const void *bytes, size_t size, size_t most, struct text *plain)
{
    return gzip_inflate((struct span){bytes, size}, most, plain, NULL, NULL) == GZIP_DONE;
}
