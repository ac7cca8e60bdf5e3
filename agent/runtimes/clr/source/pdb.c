#include "agent/runtimes/clr/source/pdb.h"

#include "agent/runtimes/clr/source/debug_info.h"

#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

enum { DOCUMENT = 0x30, METHOD_DEBUG_INFORMATION = 0x31 };
enum { METADATA_SIGNATURE = 0x424a5342, LONGEST_ROOT = 512, LARGEST_BLOB = 1 << 20 };
enum { LAST_LINE = 0x1fffffff };

/* Reads up to `size` bytes, and returns those that there were. */
static struct span read_bytes(const struct pdb *pdb, uint64_t offset, void *buffer, size_t size)
{
    if (pdb->memory.size > 0) {
        struct span rest = span_from(pdb->memory, offset);
        return (struct span){rest.bytes, rest.size < size ? rest.size : size};
    }
    ssize_t count = pread(pdb->file, buffer, size, (off_t)offset);
    return (struct span){buffer, count > 0 ? (size_t)count : 0};
}

bool pdb_is_current(const struct pdb *pdb)
{
    uint8_t buffer[PDB_ID_SIZE];
    struct span id = read_bytes(pdb, pdb->id_offset, buffer, sizeof buffer);
    return id.size == PDB_ID_SIZE && memcmp(id.bytes, pdb->id, PDB_ID_SIZE) == 0;
}

bool pdb_open(struct pdb *pdb)
{
    uint8_t buffer[LONGEST_ROOT];
    struct metadata_header header;
    struct span root = read_bytes(pdb, 0, buffer, sizeof buffer);
    if (span_u32(root, 0) != METADATA_SIGNATURE)
        return false;
    struct metadata_stream tables = metadata_find_stream(root, "#~");
    pdb->id_offset = metadata_find_stream(root, "#Pdb").offset;
    pdb->blobs = metadata_find_stream(root, "#Blob");
    metadata_read_header(read_bytes(pdb, tables.offset, buffer, METADATA_TABLES_HEADER), &header);
    for (unsigned table = 0; table < DOCUMENT; table++) {
        if (header.counts[table] > 0) /* only an assembly has these */
            return false;
    }
    /* A document has a name, a hash algorithm, a hash and a language. A method has a document and
     * its sequence points. */
    pdb->blob_width = header.blob_width;
    pdb->documents =
        (struct pdb_table){(uint64_t)tables.offset + header.size, header.counts[DOCUMENT],
                           2U * (header.blob_width + header.guid_width)};
    pdb->methods = (struct pdb_table){
        pdb->documents.offset + (uint64_t)pdb->documents.count * pdb->documents.row_size,
        header.counts[METHOD_DEBUG_INFORMATION],
        (uint32_t)metadata_index_width(pdb->documents.count, 0) + header.blob_width};
    return tables.size > 0 && pdb_is_current(pdb);
}

/* Reads a column of a row, which is counted from 1. It is 0 if there is no such row. */
static uint32_t read_column(const struct pdb *pdb, const struct pdb_table *table, uint32_t row,
                            uint32_t column, uint32_t width)
{
    uint8_t buffer[sizeof(uint32_t)];
    if (row == 0 || row > table->count)
        return 0;
    uint64_t offset = table->offset + (uint64_t)(row - 1) * table->row_size + column;
    return (uint32_t)span_number(read_bytes(pdb, offset, buffer, width), 0, width);
}

/* Appends an entry of the blob heap. Most are short enough for the first read. */
static bool add_blob(const struct pdb *pdb, uint32_t index, struct text *content)
{
    enum { PIECE = 1024 };
    uint8_t buffer[PIECE];
    uint64_t offset = (uint64_t)pdb->blobs.offset + index;
    struct span piece = read_bytes(pdb, offset, buffer, sizeof buffer);
    struct blob blob = {piece, false};
    size_t left = blob_take_unsigned(&blob);
    if (blob.failed || left > LARGEST_BLOB || index + left >= pdb->blobs.size)
        return false;
    offset += piece.size;
    for (piece = blob.rest; piece.size < left; offset += piece.size) {
        if (piece.size == 0)
            return false;
        text_add_bytes(content, piece.bytes, piece.size);
        left -= piece.size;
        piece = read_bytes(pdb, offset, buffer, sizeof buffer);
    }
    if (left > 0)
        text_add_bytes(content, piece.bytes, left);
    return !content->failed;
}

struct sequence_point {
    uint64_t il_offset;
    uint32_t document;
    int64_t line;  /* 0 until a visible point has been read */
    bool has_read; /* any point */
};

/* Reads the next record, and returns whether it is a visible point. The others are hidden points,
 * for code that the compiler added, and changes of document. */
static bool take_record(struct blob *blob, struct sequence_point *point)
{
    uint32_t il_delta = blob_take_unsigned(blob);
    if (il_delta == 0 && point->has_read) {
        point->document = blob_take_unsigned(blob);
        return false;
    }
    point->has_read = true;
    point->il_offset += il_delta;
    uint32_t lines = blob_take_unsigned(blob);
    uint32_t columns = blob_take_unsigned(blob);
    if (lines == 0 && columns == 0)
        return false;
    point->line +=
        point->line ? (int64_t)blob_take_signed(blob) : (int64_t)blob_take_unsigned(blob);
    blob_take_unsigned(blob); /* the column */
    blob->failed |= point->line <= 0 || point->line > LAST_LINE;
    return !blob->failed;
}

/* As in the runtime's stack traces, hidden code belongs to the statement before it. */
static bool search_points(struct blob *blob, uint32_t document, uint32_t il_offset,
                          struct pdb_line *found)
{
    struct pdb_line first = {0};
    bool has_other_lines = false;
    blob_take_unsigned(blob); /* the signature of the locals */
    struct sequence_point point = {.document = document ? document : blob_take_unsigned(blob)};
    *found = (struct pdb_line){0};
    while (blob->rest.size > 0 && !blob->failed) {
        if (!take_record(blob, &point))
            continue;
        const struct pdb_line here = {point.document, (uint32_t)point.line};
        first = first.line ? first : here;
        has_other_lines |= here.line != first.line || here.document != first.document;
        if (il_offset != IL_UNKNOWN && point.il_offset <= il_offset)
            *found = here;
    }
    if (!found->line)
        *found = (struct pdb_line){first.document, has_other_lines ? 0 : first.line};
    return !blob->failed && first.line;
}

bool pdb_find_line(const struct pdb *pdb, uint32_t token, uint32_t il_offset,
                   struct pdb_line *found)
{
    struct text points = {0};
    uint32_t row = token & METADATA_ROW_MASK;
    uint32_t document_width = pdb->methods.row_size - pdb->blob_width;
    uint32_t index = read_column(pdb, &pdb->methods, row, document_width, pdb->blob_width);
    bool is_found =
        index && add_blob(pdb, index, &points) &&
        search_points(&(struct blob){span_of(&points), false},
                      read_column(pdb, &pdb->methods, row, 0, document_width), il_offset, found);
    text_free(&points);
    return is_found;
}

/* A name is a separator, which may be 0 for none, and the indexes of the parts between. */
bool pdb_add_document(const struct pdb *pdb, uint32_t document, struct text *path)
{
    struct text name = {0};
    uint32_t index = read_column(pdb, &pdb->documents, document, 0, pdb->blob_width);
    bool is_valid =
        index && add_blob(pdb, index, &name) && name.length > 1 && name.length < PATH_MAX;
    struct blob parts = {span_from(span_of(&name), 1), false};
    while (is_valid && parts.rest.size > 0) {
        index = blob_take_unsigned(&parts);
        is_valid =
            !parts.failed && (!index || add_blob(pdb, index, path)) && path->length < PATH_MAX;
        if (parts.rest.size > 0 && name.bytes[0])
            text_add_bytes(path, name.bytes, 1);
    }
    text_free(&name);
    return is_valid && !path->failed;
}
