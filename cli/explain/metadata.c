#include "cli/explain/metadata.h"

enum table {
    MODULE,
    TYPE_REF,
    TYPE_DEF,
    FIELD = 0x04,
    METHOD_DEF = 0x06,
    PARAM = 0x08,
    MODULE_REF = 0x1a,
    TYPE_SPEC = 0x1b,
    ASSEMBLY_REF = 0x23,
    TABLE_COUNT = 64,
};

/* Offsets in the metadata root, in a stream's header, in the #~ stream of tables, and in table
 * rows. */
enum { ROOT_VERSION_LENGTH = 12, ROOT_VERSION = 16, STREAM_SIZE = 4, STREAM_NAME = 8 };
enum { TABLES_HEAP_SIZES = 6, TABLES_VALID = 8, TABLES_ROW_COUNTS = 24 };
enum { TYPE_NAME = 4, METHOD_NAME = 8 };

enum { WIDE_STRINGS = 1, WIDE_GUIDS = 2, WIDE_BLOBS = 4, NARROW = 2, WIDE = 4, CODED_TAG_BITS = 2 };
enum { MODULE_GUIDS = 3, LONGEST_NAME = 1024 };

static struct span find_stream(struct span root, const char *name)
{
    uint64_t at = ROOT_VERSION + (uint64_t)span_u32(root, ROOT_VERSION_LENGTH) + sizeof(uint16_t);
    unsigned count = span_u16(root, at);
    for (at += sizeof(uint16_t); count > 0; count--) {
        const char *found = span_string(root, at + STREAM_NAME);
        if (strcmp(found, name) == 0)
            return span_part(root, span_u32(root, at), span_u32(root, at + STREAM_SIZE));
        at += STREAM_NAME + ((strlen(found) + sizeof(uint32_t)) & -sizeof(uint32_t));
    }
    return (struct span){0};
}

/* Reads each table's number of rows. Returns the rest of the stream, where the rows are. */
static struct span read_counts(struct span tables, uint32_t counts[TABLE_COUNT])
{
    uint64_t valid = span_number(tables, TABLES_VALID, sizeof valid);
    uint64_t at = TABLES_ROW_COUNTS;
    for (unsigned table = 0; table < TABLE_COUNT; table++) {
        bool is_present = valid >> table & 1;
        counts[table] = is_present ? span_u32(tables, at) : 0;
        at += is_present ? sizeof(uint32_t) : 0;
    }
    return span_from(tables, at);
}

/* Returns the size of an index into a table. For a coded index, which can refer to several tables,
 * `count` is their row counts ORed together. */
static size_t index_width(uint32_t count, unsigned tag_bits)
{
    return count > (unsigned)UINT16_MAX >> tag_bits ? WIDE : NARROW;
}

static struct metadata_table take_table(struct span *rest, uint32_t count, size_t row_size)
{
    struct span rows = span_part(*rest, 0, count * row_size);
    *rest = span_from(*rest, count * row_size);
    return (struct metadata_table){rows, rows.size ? count : 0, row_size};
}

void metadata_open(struct span root, struct metadata *metadata)
{
    struct span tables = find_stream(root, "#~");
    uint32_t counts[TABLE_COUNT];
    struct span rest = read_counts(tables, counts);
    uint64_t heaps = span_number(tables, TABLES_HEAP_SIZES, 1);
    size_t string = heaps & WIDE_STRINGS ? WIDE : NARROW;
    size_t guid = heaps & WIDE_GUIDS ? WIDE : NARROW;
    size_t blob = heaps & WIDE_BLOBS ? WIDE : NARROW;
    size_t scope =
        index_width(counts[MODULE_REF] | counts[ASSEMBLY_REF] | counts[TYPE_REF], CODED_TAG_BITS);
    size_t base_type =
        index_width(counts[TYPE_DEF] | counts[TYPE_REF] | counts[TYPE_SPEC], CODED_TAG_BITS);
    size_t method = index_width(counts[METHOD_DEF], 0);
    *metadata = (struct metadata){
        .strings = find_stream(root, "#Strings"), .string_width = string, .method_width = method};
    take_table(&rest, counts[MODULE], sizeof(uint16_t) + string + MODULE_GUIDS * guid);
    take_table(&rest, counts[TYPE_REF], scope + 2 * string);
    metadata->types =
        take_table(&rest, counts[TYPE_DEF],
                   TYPE_NAME + 2 * string + base_type + index_width(counts[FIELD], 0) + method);
    take_table(&rest, counts[FIELD], sizeof(uint16_t) + string + blob);
    metadata->methods = take_table(&rest, counts[METHOD_DEF],
                                   METHOD_NAME + string + blob + index_width(counts[PARAM], 0));
}

/* Finds the type that owns a method, by binary search. The last column of a TypeDef row is the
 * type's first method, counted from 1, and that column is in ascending order. */
static uint32_t owner_of(const struct metadata *metadata, uint32_t method)
{
    const struct metadata_table *types = &metadata->types;
    uint32_t low = 0;
    uint32_t high = types->count;
    while (high - low > 1) {
        uint32_t middle = low + (high - low) / 2;
        uint64_t column = (middle + 1) * types->row_size - metadata->method_width;
        if (span_number(types->rows, column, metadata->method_width) <= (uint64_t)method + 1)
            low = middle;
        else
            high = middle;
    }
    return low;
}

static const char *string_in(const struct metadata *metadata, const struct metadata_table *table,
                             uint32_t row, size_t column)
{
    return span_string(metadata->strings, span_number(table->rows, row * table->row_size + column,
                                                      metadata->string_width));
}

void metadata_add_method_name(const struct metadata *metadata, uint32_t row, struct text *name)
{
    uint32_t type = owner_of(metadata, row);
    const char *space =
        string_in(metadata, &metadata->types, type, TYPE_NAME + metadata->string_width);
    text_format(name, "%.*s%s%.*s.%.*s", LONGEST_NAME, space, *space ? "!" : "", LONGEST_NAME,
                string_in(metadata, &metadata->types, type, TYPE_NAME), LONGEST_NAME,
                string_in(metadata, &metadata->methods, row, METHOD_NAME));
}
