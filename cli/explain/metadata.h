/* Method names from an assembly's metadata, as in ECMA-335, partition II, sections 22 and 24. */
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

/* Metadata that is missing or malformed has no methods. */
void metadata_open(struct span root, struct metadata *metadata);

/* Adds Namespace!Type.Method. A nested type has only its own name. Rows count from 0. */
void metadata_add_method_name(const struct metadata *metadata, uint32_t row, struct text *name);
