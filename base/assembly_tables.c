/* The tables follow each other with no index, and a column's width depends on the sizes of the
 * tables that it refers to. So finding one table takes the layout of all those before it. */
#include "base/assembly_tables.h"

/* A column is one of these, or the number of the table that it is an index into. */
enum column {
    MODULE,
    TYPE_REF = TABLE_TYPE_REF,
    TYPE_DEF = TABLE_TYPE_DEF,
    FIELD = 0x04,
    METHOD_DEF = TABLE_METHOD_DEF,
    PARAM = 0x08,
    INTERFACE_IMPL,
    MEMBER_REF,
    CONSTANT,
    CUSTOM_ATTRIBUTE,
    FIELD_MARSHAL,
    DECL_SECURITY,
    CLASS_LAYOUT,
    FIELD_LAYOUT,
    STAND_ALONE_SIG,
    EVENT_MAP,
    EVENT = 0x14,
    PROPERTY_MAP,
    PROPERTY = 0x17,
    METHOD_SEMANTICS,
    METHOD_IMPL,
    MODULE_REF,
    TYPE_SPEC,
    IMPL_MAP,
    FIELD_RVA,
    ASSEMBLY = 0x20,
    ASSEMBLY_REF = 0x23,
    FILE_REF = 0x26,
    EXPORTED_TYPE,
    MANIFEST_RESOURCE,
    NESTED_CLASS,
    GENERIC_PARAM,
    METHOD_SPEC,
    GENERIC_PARAM_CONSTRAINT,

    U16 = METADATA_TABLES,
    U32,
    STRING,
    GUID,
    BLOB,

    /* Coded indexes, which can refer to several tables. */
    TYPE_DEF_OR_REF,
    HAS_CONSTANT,
    HAS_CUSTOM_ATTRIBUTE,
    HAS_FIELD_MARSHAL,
    HAS_DECL_SECURITY,
    MEMBER_REF_PARENT,
    HAS_SEMANTICS,
    METHOD_DEF_OR_REF,
    MEMBER_FORWARDED,
    IMPLEMENTATION,
    CUSTOM_ATTRIBUTE_TYPE,
    RESOLUTION_SCOPE,
    TYPE_OR_METHOD_DEF,
};

/* The positions of the columns that are read. A type's name and namespace are in the same ones in
 * TypeRef and TypeDef. */
enum { TYPE_NAME = 1, TYPE_NAMESPACE = 2, TYPE_METHODS = 5, METHOD_NAME = 3, METHOD_SIGNATURE = 4 };
enum { NESTED_TYPE = 0, NESTED_ENCLOSING = 1, PARAMETER_OWNER = 2, PARAMETER_NAME = 3 };
enum { METHOD_FLAGS = 2, MEMBER_NAME = 1, SPEC_METHOD = 0 };

enum { METHOD_IS_VIRTUAL = 0x40 };

/* No column is an index into Module, so 0 ends a list. A table with no entry here is one that
 * compilers do not write. */
static const uint8_t layouts[ASSEMBLY_TABLES][MOST_COLUMNS] = {
    [MODULE] = {U16, STRING, GUID, GUID, GUID},
    [TYPE_REF] = {RESOLUTION_SCOPE, STRING, STRING},
    [TYPE_DEF] = {U32, STRING, STRING, TYPE_DEF_OR_REF, FIELD, METHOD_DEF},
    [FIELD] = {U16, STRING, BLOB},
    [METHOD_DEF] = {U32, U16, U16, STRING, BLOB, PARAM},
    [PARAM] = {U16, U16, STRING},
    [INTERFACE_IMPL] = {TYPE_DEF, TYPE_DEF_OR_REF},
    [MEMBER_REF] = {MEMBER_REF_PARENT, STRING, BLOB},
    [CONSTANT] = {U16, HAS_CONSTANT, BLOB},
    [CUSTOM_ATTRIBUTE] = {HAS_CUSTOM_ATTRIBUTE, CUSTOM_ATTRIBUTE_TYPE, BLOB},
    [FIELD_MARSHAL] = {HAS_FIELD_MARSHAL, BLOB},
    [DECL_SECURITY] = {U16, HAS_DECL_SECURITY, BLOB},
    [CLASS_LAYOUT] = {U16, U32, TYPE_DEF},
    [FIELD_LAYOUT] = {U32, FIELD},
    [STAND_ALONE_SIG] = {BLOB},
    [EVENT_MAP] = {TYPE_DEF, EVENT},
    [EVENT] = {U16, STRING, TYPE_DEF_OR_REF},
    [PROPERTY_MAP] = {TYPE_DEF, PROPERTY},
    [PROPERTY] = {U16, STRING, BLOB},
    [METHOD_SEMANTICS] = {U16, METHOD_DEF, HAS_SEMANTICS},
    [METHOD_IMPL] = {TYPE_DEF, METHOD_DEF_OR_REF, METHOD_DEF_OR_REF},
    [MODULE_REF] = {STRING},
    [TYPE_SPEC] = {BLOB},
    [IMPL_MAP] = {U16, MEMBER_FORWARDED, STRING, MODULE_REF},
    [FIELD_RVA] = {U32, FIELD},
    [ASSEMBLY] = {U32, U16, U16, U16, U16, U32, BLOB, STRING, STRING},
    [ASSEMBLY_REF] = {U16, U16, U16, U16, U32, BLOB, STRING, STRING, BLOB},
    [FILE_REF] = {U32, STRING, BLOB},
    [EXPORTED_TYPE] = {U32, U32, STRING, STRING, IMPLEMENTATION},
    [MANIFEST_RESOURCE] = {U32, U32, STRING, IMPLEMENTATION},
    [NESTED_CLASS] = {TYPE_DEF, TYPE_DEF},
    [GENERIC_PARAM] = {U16, U16, TYPE_OR_METHOD_DEF, STRING},
    [METHOD_SPEC] = {METHOD_DEF_OR_REF, BLOB},
};

#define BIT(table) (UINT64_C(1) << (table))
#define ANY_TYPE (BIT(TYPE_DEF) | BIT(TYPE_REF) | BIT(TYPE_SPEC))
#define CODED(column) [(column)-TYPE_DEF_OR_REF]

static const struct coded_index {
    uint8_t tag_bits;
    uint64_t tables;
} coded_indexes[] = {
    CODED(TYPE_DEF_OR_REF) = {2, ANY_TYPE},
    CODED(HAS_CONSTANT) = {2, BIT(FIELD) | BIT(PARAM) | BIT(PROPERTY)},
    CODED(HAS_CUSTOM_ATTRIBUTE) = {5, ANY_TYPE | BIT(MODULE) | BIT(FIELD) | BIT(METHOD_DEF) |
                                          BIT(PARAM) | BIT(INTERFACE_IMPL) | BIT(MEMBER_REF) |
                                          BIT(DECL_SECURITY) | BIT(STAND_ALONE_SIG) | BIT(EVENT) |
                                          BIT(PROPERTY) | BIT(MODULE_REF) | BIT(ASSEMBLY) |
                                          BIT(ASSEMBLY_REF) | BIT(FILE_REF) | BIT(EXPORTED_TYPE) |
                                          BIT(MANIFEST_RESOURCE) | BIT(GENERIC_PARAM) |
                                          BIT(METHOD_SPEC) | BIT(GENERIC_PARAM_CONSTRAINT)},
    CODED(HAS_FIELD_MARSHAL) = {1, BIT(FIELD) | BIT(PARAM)},
    CODED(HAS_DECL_SECURITY) = {2, BIT(TYPE_DEF) | BIT(METHOD_DEF) | BIT(ASSEMBLY)},
    CODED(MEMBER_REF_PARENT) = {3, ANY_TYPE | BIT(MODULE_REF) | BIT(METHOD_DEF)},
    CODED(HAS_SEMANTICS) = {1, BIT(EVENT) | BIT(PROPERTY)},
    CODED(METHOD_DEF_OR_REF) = {1, BIT(METHOD_DEF) | BIT(MEMBER_REF)},
    CODED(MEMBER_FORWARDED) = {1, BIT(FIELD) | BIT(METHOD_DEF)},
    CODED(IMPLEMENTATION) = {2, BIT(FILE_REF) | BIT(ASSEMBLY_REF) | BIT(EXPORTED_TYPE)},
    CODED(CUSTOM_ATTRIBUTE_TYPE) = {3, BIT(METHOD_DEF) | BIT(MEMBER_REF)},
    CODED(RESOLUTION_SCOPE) = {2,
                               BIT(MODULE) | BIT(MODULE_REF) | BIT(ASSEMBLY_REF) | BIT(TYPE_REF)},
    CODED(TYPE_OR_METHOD_DEF) = {1, BIT(TYPE_DEF) | BIT(METHOD_DEF)},
};

static size_t width_of(const struct metadata_header *header, enum column column)
{
    const uint8_t widths[] = {sizeof(uint16_t), sizeof(uint32_t), header->string_width,
                              header->guid_width, header->blob_width};
    if (column < U16)
        return metadata_index_width(header->counts[column], 0);
    if (column < TYPE_DEF_OR_REF)
        return widths[column - U16];
    const struct coded_index *index = &coded_indexes[column - TYPE_DEF_OR_REF];
    uint32_t counts = 0;
    for (uint64_t tables = index->tables; tables; tables &= tables - 1)
        counts |= header->counts[__builtin_ctzll(tables)];
    return metadata_index_width(counts, index->tag_bits);
}

static struct span stream_of(struct span metadata, const char *name)
{
    struct metadata_stream stream = metadata_find_stream(metadata, name);
    return span_part(metadata, stream.offset, stream.size);
}

static bool is_searchable(const struct metadata_header *header, enum column table)
{
    return header->counts[table] == 0 || header->sorted & BIT(table);
}

bool assembly_open(struct span metadata, struct assembly_tables *assembly)
{
    struct metadata_header header;
    *assembly = (struct assembly_tables){.rows = stream_of(metadata, "#~"),
                                         .strings = stream_of(metadata, "#Strings"),
                                         .blobs = stream_of(metadata, "#Blob")};
    metadata_read_header(assembly->rows, &header);
    bool is_valid = is_searchable(&header, NESTED_CLASS) && is_searchable(&header, GENERIC_PARAM);
    uint64_t offset = header.size;
    for (size_t number = 0; number < ASSEMBLY_TABLES; number++) {
        struct assembly_table *table = &assembly->tables[number];
        *table =
            (struct assembly_table){.offset = (uint32_t)offset, .count = header.counts[number]};
        for (size_t i = 0; i < MOST_COLUMNS; i++) {
            enum column column = layouts[number][i];
            table->columns[i + 1] =
                (uint8_t)(table->columns[i] + (column ? width_of(&header, column) : 0));
        }
        offset += (uint64_t)table->count * table->columns[MOST_COLUMNS];
        is_valid &= table->count == 0 || layouts[number][0];
    }
    if (is_valid && offset <= assembly->rows.size)
        return true;
    *assembly = (struct assembly_tables){0};
    return false;
}

static uint32_t cell(const struct assembly_tables *assembly, enum column number, uint32_t row,
                     size_t column)
{
    const struct assembly_table *table = &assembly->tables[number];
    if (row == 0 || row > table->count)
        return 0;
    uint64_t offset =
        table->offset + (uint64_t)(row - 1) * table->columns[MOST_COLUMNS] + table->columns[column];
    return table->columns[column + 1] - table->columns[column] == sizeof(uint16_t)
               ? span_u16(assembly->rows, offset)
               : span_u32(assembly->rows, offset);
}

static const char *string_in(const struct assembly_tables *assembly, enum column table,
                             uint32_t row, size_t column)
{
    uint32_t index = cell(assembly, table, row, column);
    return index ? span_string(assembly->strings, index) : "";
}

/* In a table that is sorted by a column, returns the last row with at most that value there. */
static uint32_t last_up_to(const struct assembly_tables *assembly, enum column table, size_t column,
                           uint32_t value)
{
    uint32_t low = 0;
    for (uint32_t high = assembly->tables[table].count; low < high;) {
        uint32_t middle = high - (high - low) / 2;
        if (cell(assembly, table, middle, column) <= value)
            low = middle;
        else
            high = middle - 1;
    }
    return low;
}

struct type_name assembly_type_name(const struct assembly_tables *assembly, uint32_t token)
{
    enum column table = token >> METADATA_TABLE_SHIFT == TYPE_REF ? TYPE_REF : TYPE_DEF;
    uint32_t row = token & METADATA_ROW_MASK;
    return (struct type_name){string_in(assembly, table, row, TYPE_NAMESPACE),
                              string_in(assembly, table, row, TYPE_NAME)};
}

uint32_t assembly_enclosing_type(const struct assembly_tables *assembly, uint32_t type)
{
    uint32_t row = last_up_to(assembly, NESTED_CLASS, NESTED_TYPE, type);
    return cell(assembly, NESTED_CLASS, row, NESTED_TYPE) == type
               ? cell(assembly, NESTED_CLASS, row, NESTED_ENCLOSING)
               : 0;
}

uint32_t assembly_first_method(const struct assembly_tables *assembly, uint32_t type)
{
    uint32_t end = assembly->tables[METHOD_DEF].count + 1;
    uint32_t first = cell(assembly, TYPE_DEF, type, TYPE_METHODS);
    return first && first < end ? first : end;
}

const char *assembly_method_name(const struct assembly_tables *assembly, uint32_t method)
{
    return string_in(assembly, METHOD_DEF, method, METHOD_NAME);
}

bool assembly_have_same_name(const struct assembly_tables *assembly, uint32_t method,
                             uint32_t other)
{
    return cell(assembly, METHOD_DEF, method, METHOD_NAME) ==
           cell(assembly, METHOD_DEF, other, METHOD_NAME);
}

struct span assembly_method_signature(const struct assembly_tables *assembly, uint32_t method)
{
    struct blob blob = {
        span_from(assembly->blobs, cell(assembly, METHOD_DEF, method, METHOD_SIGNATURE)), false};
    uint32_t size = blob_take_unsigned(&blob);
    return span_part(blob.rest, 0, size);
}

uint32_t assembly_method_owner(const struct assembly_tables *assembly, uint32_t method)
{
    bool exists = method > 0 && method <= assembly->tables[METHOD_DEF].count;
    return exists ? last_up_to(assembly, TYPE_DEF, TYPE_METHODS, method) : 0;
}

bool assembly_is_virtual(const struct assembly_tables *assembly, uint32_t method)
{
    return cell(assembly, METHOD_DEF, method, METHOD_FLAGS) & METHOD_IS_VIRTUAL;
}

uint32_t assembly_generic_method(const struct assembly_tables *assembly, uint32_t token)
{
    if (token >> METADATA_TABLE_SHIFT != METHOD_SPEC)
        return token;
    uint32_t coded = cell(assembly, METHOD_SPEC, token & METADATA_ROW_MASK, SPEC_METHOD);
    uint32_t table = coded & 1 ? MEMBER_REF : METHOD_DEF;
    return table << METADATA_TABLE_SHIFT | (coded >> 1 & METADATA_ROW_MASK);
}

const char *assembly_member_name(const struct assembly_tables *assembly, uint32_t token)
{
    uint32_t row = token & METADATA_ROW_MASK;
    return token >> METADATA_TABLE_SHIFT == MEMBER_REF
               ? string_in(assembly, MEMBER_REF, row, MEMBER_NAME)
               : assembly_method_name(assembly, row);
}

const char *assembly_generic_parameter(const struct assembly_tables *assembly, uint32_t token,
                                       uint32_t index)
{
    uint32_t owner =
        (token & METADATA_ROW_MASK) << 1 | (token >> METADATA_TABLE_SHIFT == METHOD_DEF);
    uint32_t row = last_up_to(assembly, GENERIC_PARAM, PARAMETER_OWNER, owner - 1) + 1 + index;
    return cell(assembly, GENERIC_PARAM, row, PARAMETER_OWNER) == owner
               ? string_in(assembly, GENERIC_PARAM, row, PARAMETER_NAME)
               : "";
}
