#include "base/metadata_format.h"

#include <limits.h>

/* Offsets in the metadata root, in a stream's header, and in the #~ stream. */
enum { ROOT_VERSION_LENGTH = 12, ROOT_VERSION = 16, STREAM_SIZE = 4, STREAM_NAME = 8 };
enum { TABLES_HEAP_SIZES = 6, TABLES_VALID = 8, TABLES_SORTED = 16, TABLES_ROW_COUNTS = 24 };
enum {
    WIDE_STRINGS = 1,
    WIDE_GUIDS = 2,
    WIDE_BLOBS = 4,
    HAS_EXTRA_WORD = 0x40,
    NARROW = 2,
    WIDE = 4
};

struct metadata_stream metadata_find_stream(struct span root, const char *name)
{
    uint64_t at = ROOT_VERSION + (uint64_t)span_u32(root, ROOT_VERSION_LENGTH) + sizeof(uint16_t);
    unsigned count = span_u16(root, at);
    for (at += sizeof(uint16_t); count > 0; count--) {
        const char *found = span_string(root, at + STREAM_NAME);
        if (strcmp(found, name) == 0)
            return (struct metadata_stream){span_u32(root, at), span_u32(root, at + STREAM_SIZE)};
        at += STREAM_NAME + ((strlen(found) + sizeof(uint32_t)) & -sizeof(uint32_t));
    }
    return (struct metadata_stream){0};
}

void metadata_read_header(struct span tables, struct metadata_header *header)
{
    uint64_t valid = span_number(tables, TABLES_VALID, sizeof valid);
    uint64_t heaps = span_number(tables, TABLES_HEAP_SIZES, 1);
    *header = (struct metadata_header){
        .sorted = span_number(tables, TABLES_SORTED, sizeof header->sorted),
        .size = TABLES_ROW_COUNTS,
        .string_width = heaps & WIDE_STRINGS ? WIDE : NARROW,
        .guid_width = heaps & WIDE_GUIDS ? WIDE : NARROW,
        .blob_width = heaps & WIDE_BLOBS ? WIDE : NARROW};
    for (unsigned table = 0; table < METADATA_TABLES; table++) {
        if (valid >> table & 1) {
            header->counts[table] = span_u32(tables, header->size);
            header->size += sizeof(uint32_t);
        }
    }
    if (heaps & HAS_EXTRA_WORD)
        header->size += sizeof(uint32_t);
}

size_t metadata_index_width(uint32_t count, unsigned tag_bits)
{
    return count > (unsigned)UINT16_MAX >> tag_bits ? WIDE : NARROW;
}

/* A compressed integer is big-endian, and starts with the bits 0, 10 or 110 for a size of one, two
 * or four bytes. This also gives the number of bits that are left for the value. */
static uint32_t take(struct blob *blob, unsigned *bits)
{
    enum { TWO_BYTES = 0x80, FOUR_BYTES = 0xc0, INVALID = 0xe0 };
    uint64_t first = span_number(blob->rest, 0, 1);
    unsigned prefix_bits = 1U + (first >= TWO_BYTES) + (first >= FOUR_BYTES);
    unsigned size = 1U << (prefix_bits - 1);
    uint32_t value = 0;
    *bits = size * CHAR_BIT - prefix_bits;
    if (first >= INVALID || size > blob->rest.size) {
        *blob = (struct blob){.failed = true};
        return 0;
    }
    for (unsigned i = 0; i < size; i++)
        value = value << CHAR_BIT | blob->rest.bytes[i];
    blob->rest = span_from(blob->rest, size);
    return value & ((1U << *bits) - 1);
}

uint32_t blob_take_unsigned(struct blob *blob)
{
    unsigned bits;
    return take(blob, &bits);
}

/* It is in two's complement, rotated so that the sign is bit 0. */
int32_t blob_take_signed(struct blob *blob)
{
    unsigned bits;
    uint32_t value = take(blob, &bits);
    return (int32_t)(value >> 1) - (int32_t)((value & 1) << (bits - 1));
}
