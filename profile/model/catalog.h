/* The named places in code that profiles share, shaped like pprof's. An id is a number in its table
 * plus one, and 0 is none; the functions that return one return 0 when memory runs out.
 * Start from {0}. */
#pragma once

#include "base/intern.h"

/* Names are numbers in `strings`, whose first is empty. These have no padding, being keys. */
struct mapping {
    uint64_t start;
    uint64_t end;
    uint64_t file_offset;
    uint32_t file;
    uint32_t build_id;
};

struct function {
    uint32_t name;
    uint32_t linker_name;
};

/* Only native code has a mapping. */
struct location {
    uint64_t address;
    uint32_t mapping;
    uint32_t function;
};

struct catalog {
    struct intern_table strings;
    struct intern_table mappings; /* the first is the program's */
    struct intern_table functions;
    struct intern_table locations;
};

uint32_t catalog_string(struct catalog *catalog, const char *string);
uint32_t catalog_mapping(struct catalog *catalog, const struct mapping *mapping);
uint32_t catalog_location(struct catalog *catalog, uint64_t address, uint32_t mapping,
                          const char *name, const char *linker_name);
uint32_t catalog_copy_location(struct catalog *catalog, const struct catalog *from,
                               uint32_t location);
/* The frame `[incomplete: reason]`. */
uint32_t catalog_incomplete(struct catalog *catalog, const char *reason);

/* A closed catalog takes nothing new. */
void catalog_set_closed(struct catalog *catalog, bool is_closed);
size_t catalog_bytes(const struct catalog *catalog);
void catalog_free(struct catalog *catalog);

/* A number in `strings`. */
uint32_t catalog_location_name(const struct catalog *catalog, uint32_t location);

static inline const char *catalog_text(const struct catalog *catalog, uint32_t string)
{
    return string ? catalog->strings.entries[string].key : "";
}
