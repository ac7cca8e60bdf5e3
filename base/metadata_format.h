/* The parts of ECMA-335 metadata that assemblies and Portable PDBs have in common: streams, the
 * header of the tables, and compressed integers. The source is partition II, sections 23.2 and
 * 24.2. */
#pragma once

#include "base/span.h"

enum { METADATA_TABLES = 64, METADATA_ROW_MASK = 0xffffff, METADATA_TABLE_SHIFT = 24 };
/* The size of the largest header that the #~ stream can have. */
enum { METADATA_TABLES_HEADER = 28 + METADATA_TABLES * sizeof(uint32_t) };

/* The offset is from the start of the metadata. */
struct metadata_stream {
    uint32_t offset;
    uint32_t size;
};

struct metadata_header {
    uint32_t counts[METADATA_TABLES]; /* of rows */
    uint64_t sorted;                  /* a bit for each table */
    uint32_t size;                    /* the first table's rows follow */
    uint8_t string_width;             /* of an index into that heap */
    uint8_t guid_width;
    uint8_t blob_width;
};

/* Both need only the first bytes, of the metadata and of its #~ stream. What is missing has size
 * 0. */
struct metadata_stream metadata_find_stream(struct span root, const char *name);
void metadata_read_header(struct span tables, struct metadata_header *header);

/* Returns the size of an index into a table. For a coded index, which can refer to several tables,
 * `count` is their row counts ORed together. */
size_t metadata_index_width(uint32_t count, unsigned tag_bits);

/* The unread part of a blob. After a failure, every number is 0. */
struct blob {
    struct span rest;
    bool failed;
};

uint32_t blob_take_unsigned(struct blob *blob);
int32_t blob_take_signed(struct blob *blob);
