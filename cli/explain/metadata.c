#include "cli/explain/metadata.h"

#include "base/metadata_format.h"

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
};

enum { TYPE_NAME = 4, METHOD_NAME = 8 }; /* offsets in rows */
enum { CODED_TAG_BITS = 2, MODULE_GUIDS = 3, LONGEST_NAME = 1024 };

static struct span find_stream(struct span root, const char *name)
{
    struct metadata_stream stream = metadata_find_stream(root, name);
    return span_part(root, stream.offset, stream.size);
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
    struct metadata_header header;
    metadata_read_header(tables, &header);
    struct span rest = span_from(tables, header.size);
    const uint32_t *counts = header.counts;
    size_t string = header.string_width;
    size_t guid = header.guid_width;
    size_t blob = header.blob_width;
    size_t scope = metadata_index_width(
        counts[MODULE_REF] | counts[ASSEMBLY_REF] | counts[TYPE_REF], CODED_TAG_BITS);
    size_t base_type = metadata_index_width(counts[TYPE_DEF] | counts[TYPE_REF] | counts[TYPE_SPEC],
                                            CODED_TAG_BITS);
    size_t method = metadata_index_width(counts[METHOD_DEF], 0);
    *metadata = (struct metadata){
        .strings = find_stream(root, "#Strings"), .string_width = string, .method_width = method};
    take_table(&rest, counts[MODULE], sizeof(uint16_t) + string + MODULE_GUIDS * guid);
    take_table(&rest, counts[TYPE_REF], scope + 2 * string);
    metadata->types = take_table(&rest, counts[TYPE_DEF],
                                 TYPE_NAME + 2 * string + base_type +
                                     metadata_index_width(counts[FIELD], 0) + method);
    take_table(&rest, counts[FIELD], sizeof(uint16_t) + string + blob);
    metadata->methods =
        take_table(&rest, counts[METHOD_DEF],
                   METHOD_NAME + string + blob + metadata_index_width(counts[PARAM], 0));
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
