/* Splits a protobuf message, with or without gzip, into its top-level fields, one at a time.
 * protobuf-c can only unpack a whole message, which takes many times the message's size in memory.
 * The source is "Encoding" in the Protocol Buffers documentation. */
#pragma once

#include "base/span.h"

enum { LARGEST_FIELD = 4 << 20, LARGEST_MESSAGE = 1 << 30 };

struct field {
    uint64_t number;
    bool has_length;
    struct span whole;   /* the field with its tag */
    struct span content; /* the bytes after the tag and any length */
};

enum fields_end {
    FIELDS_ALL_READ,
    FIELDS_STOPPED,
    FIELDS_MALFORMED,
    FIELDS_BAD_GZIP,
    FIELDS_TOO_LARGE,
    FIELDS_NO_MEMORY,
};

/* Calls `take` for each field, until it returns false. A field's bytes are valid only during that
 * call. */
enum fields_end fields_read(struct span file, bool (*take)(void *argument, const struct field *),
                            void *argument);
