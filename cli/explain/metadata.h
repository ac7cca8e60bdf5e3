/* Reads method names from an assembly's metadata. The source is ECMA-335, partition II, sections 22
 * and 24. */
#pragma once

#include "base/span.h"

struct metadata_table {
    struct span rows;
    uint32_t count;
    size_t row_size;
};

struct metadata {
    struct span strings;
    size_t string_width;
    size_t method_width;
    struct metadata_table types;
    struct metadata_table methods;
};

/* If the metadata is missing or malformed, the result has no methods. */
void metadata_open(struct span root, struct metadata *metadata);

/* Appends Namespace!Type.Method for a MethodDef row, counted from 0. A nested type appears without
 * its enclosing type. */
void metadata_add_method_name(const struct metadata *metadata, uint32_t row, struct text *name);
