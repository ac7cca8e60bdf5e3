/* The interface between file.c, which reads a JIT's file, and the parser of each file format.
 * Nothing in this directory is signal-safe. */
#pragma once

#include "sources/ranges.h"

struct parser {
    struct ranges ranges;
    int registered; /* the number of methods that this call has registered */
    bool has_header;
    /* A jitdump's unwind information for its next method. file.c frees it on closing. */
    uint8_t *unwinding;
    size_t unwinding_size;
};

enum { LARGEST_RECORD = 64 << 20 };

/* A parser consumes the record that starts at bytes, and may modify those bytes. It returns the
 * record's size, which may exceed the size that it was given. It returns 0 if it needs more bytes,
 * or a negative errno value. */
typedef int64_t record_parser(struct parser *parser, uint8_t *bytes, size_t size);

record_parser parse_jitdump;
record_parser parse_perf_map;

/* Counts a registration if it succeeded. Returns -ENOMEM, which is the only error worth a retry, or
 * else 0. */
int parser_count(struct parser *parser, int error);
