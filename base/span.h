/* A borrowed range of bytes, with bounds-checked reads for parsing data that may be malformed. A
 * read outside the range gives an empty span, an empty string or zero, so a parser need not check
 * every step. */
#pragma once

#include "base/text.h"

#include <string.h>

struct span {
    const uint8_t *bytes;
    size_t size;
};

static inline struct span span_of(const struct text *text)
{
    return (struct span){(const uint8_t *)text->bytes, text->length};
}

static inline struct span span_from(struct span whole, uint64_t offset)
{
    return offset < whole.size ? (struct span){whole.bytes + offset, whole.size - offset}
                               : (struct span){0};
}

/* Returns an empty span unless all of the part lies within the whole. */
static inline struct span span_part(struct span whole, uint64_t offset, uint64_t size)
{
    struct span rest = span_from(whole, offset);
    return size <= rest.size ? (struct span){rest.bytes, size} : (struct span){0};
}

/* Reads a little-endian number that is up to eight bytes wide. */
static inline uint64_t span_number(struct span whole, uint64_t offset, size_t width)
{
    uint64_t number = 0;
    struct span part = span_part(whole, offset, width);
    if (part.size > 0)
        memcpy(&number, part.bytes, part.size);
    return number;
}

static inline uint16_t span_u16(struct span whole, uint64_t offset)
{
    return (uint16_t)span_number(whole, offset, sizeof(uint16_t));
}

static inline uint32_t span_u32(struct span whole, uint64_t offset)
{
    return (uint32_t)span_number(whole, offset, sizeof(uint32_t));
}

static inline const char *span_string(struct span whole, uint64_t offset)
{
    struct span rest = span_from(whole, offset);
    return rest.size > 0 && memchr(rest.bytes, '\0', rest.size) ? (const char *)rest.bytes : "";
}

static inline bool span_holds(struct span span, const char *string)
{
    return span.size > 0 && memmem(span.bytes, span.size, string, strlen(string));
}
