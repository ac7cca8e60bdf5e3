/* A protobuf-c buffer that compresses into a text. */
#pragma once

#include "base/text.h"

#include <protobuf-c/protobuf-c.h>
#include <zlib.h>

struct gzip {
    ProtobufCBuffer buffer; /* first, so that its callback can find the rest */
    z_stream stream;
    struct text *file;
    size_t taken; /* bytes, before compression */
};

/* Failures show in the text. */
void gzip_start(struct gzip *gzip, struct text *file);
/* The same, but the bytes go to the text as they are. */
void gzip_start_plain(struct gzip *gzip, struct text *file);
void gzip_finish(struct gzip *gzip);

/* Adds what a gzip stream holds. Returns false if it is malformed, cut short or over `most` bytes.
 */
bool gzip_expand(const void *bytes, size_t size, size_t most, struct text *plain);
