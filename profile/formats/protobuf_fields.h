/* The top-level fields of a protocol buffer, with or without gzip, one at a time. protobuf-c can
 * only unpack a whole message, which takes many times its size in memory. */
#pragma once

#include "base/span.h"

enum { LARGEST_FIELD = 4 << 20, LARGEST_MESSAGE = 1 << 30 };

struct field {
    uint64_t number;
    bool has_length;
    struct span whole;   /* with its tag */
    struct span content; /* after any length */
};

enum fields_end {
    FIELDS_ALL_READ,
    FIELDS_STOPPED,
    FIELDS_MALFORMED,
    FIELDS_BAD_GZIP,
    FIELDS_TOO_LARGE,
    FIELDS_NO_MEMORY,
};

/* `take` returns false to stop. A field's bytes last only for that call. */
enum fields_end fields_read(struct span file, bool (*take)(void *argument, const struct field *),
                            void *argument);
