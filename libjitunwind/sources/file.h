/* What a file format's parser is given, and gives back. */
#pragma once

#include "sources/ranges.h"

struct parser {
    struct ranges ranges;
    int registered; /* in this call */
    bool has_header;
    uint8_t *unwinding; /* a jitdump's information for its next method; freed by the reader */
    size_t unwinding_size;
};

enum { LARGEST_RECORD = 64 << 20 };

/* A parser takes the record that starts at bytes, which it may change. It returns the record's
 * size, which may exceed what it was given; 0 if it needs more bytes; or a negative errno. */
typedef int64_t record_parser(struct parser *parser, uint8_t *bytes, size_t size);

record_parser parse_jitdump;
record_parser parse_perf_map;

/* Counts a registration. Only a lack of memory is worth another try. */
int parser_count(struct parser *parser, int error);
