/* Reads the names of types and methods from an assembly's metadata tables. The source is ECMA-335,
 * partition II, sections 22 and 24. Rows are counted from 1, and 0 means none. Anything that is
 * missing or malformed reads as 0, an empty string or an empty span. */
#pragma once

#include "base/metadata_format.h"

enum { TABLE_TYPE_REF = 0x01, TABLE_TYPE_DEF = 0x02, TABLE_METHOD_DEF = 0x06 };
enum { ASSEMBLY_TABLES = 0x2c, MOST_COLUMNS = 9 }; /* the later tables are not needed */

struct assembly_table {
    uint32_t offset; /* in `rows` */
    uint32_t count;
    uint8_t columns[MOST_COLUMNS + 1]; /* the offset of each in a row, and then the row's size */
};

struct assembly_tables {
    struct span rows;
    struct span strings;
    struct span blobs;
    struct assembly_table tables[ASSEMBLY_TABLES];
};

struct type_name {
    const char *space;
    const char *name;
};

/* Returns false, and leaves the tables empty, unless the metadata has the compact, sorted form that
 * compilers write. */
bool assembly_open(struct span metadata, struct assembly_tables *assembly);

/* For a TypeDef or TypeRef token. */
struct type_name assembly_type_name(const struct assembly_tables *assembly, uint32_t token);
uint32_t assembly_enclosing_type(const struct assembly_tables *assembly, uint32_t type);
/* A type's methods run from this row up to the first of the next type. */
uint32_t assembly_first_method(const struct assembly_tables *assembly, uint32_t type);

const char *assembly_method_name(const struct assembly_tables *assembly, uint32_t method);
/* It compares places in the heap of strings, where compilers put each name once. */
bool assembly_have_same_name(const struct assembly_tables *assembly, uint32_t method,
                             uint32_t other);
struct span assembly_method_signature(const struct assembly_tables *assembly, uint32_t method);
uint32_t assembly_method_owner(const struct assembly_tables *assembly, uint32_t method);
bool assembly_is_virtual(const struct assembly_tables *assembly, uint32_t method);

/* For a MethodSpec token, returns the token of the method that it instantiates. Any other token is
 * returned as it is. */
uint32_t assembly_generic_method(const struct assembly_tables *assembly, uint32_t token);
/* For a MethodDef or MemberRef token. */
const char *assembly_member_name(const struct assembly_tables *assembly, uint32_t token);

/* Returns the name of a type parameter of the type or method with this token. */
const char *assembly_generic_parameter(const struct assembly_tables *assembly, uint32_t token,
                                       uint32_t index);
