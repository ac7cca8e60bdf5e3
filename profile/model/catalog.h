/* The strings, mappings, functions and locations that a window's profiles share. They are modelled
 * on pprof's messages of the same names, and each is stored once.
 *
 * An id is an entry's number in its table plus one, and 0 means none. The functions that return an
 * id return 0 when memory runs out. A zeroed catalog is empty. */
#pragma once

#include "base/intern.h"

/* Names in these three structs are numbers in `strings`, where 0 is the empty string. The structs
 * are hash keys, so they must have no padding. */
struct mapping {
    uint64_t start;
    uint64_t end;
    uint64_t file_offset;
    uint32_t file;
    uint32_t build_id;
    uint64_t has_line_table; /* its file has DWARF lines, which pprof should read */
};

struct function {
    uint32_t name;
    uint32_t linker_name;
    uint32_t file;        /* of its source */
    uint32_t stable_name; /* the name that servers get, or 0 if that is `name` */
};

/* A location is one frame of a stack. Only native code has a mapping. An inlined call is a frame of
 * its own, with the same address as the frame that it was inlined into, which follows it. */
struct location {
    uint64_t address;
    uint32_t mapping;
    uint32_t function;
    uint32_t line;         /* in the function's file, or 0 if it is not known */
    uint32_t inlined_into; /* the id of the caller's location, or 0 if this frame is not inlined */
};

/* A location and its function, with the names as text. Only `name` is required. */
struct frame_description {
    uint64_t address;
    uint32_t mapping;
    const char *name;
    const char *linker_name;
    const char *file;
    uint32_t line;
    uint32_t inlined_into;
    const char *stable_name;
};

struct catalog {
    struct intern_table strings;
    struct intern_table mappings; /* the first is the main program's, as pprof expects */
    struct intern_table functions;
    struct intern_table locations;
    /* The names of labels whose values a pprof file had as numbers. Each entry's value is their
     * unit, as a number in `strings`. */
    struct intern_table numeric_labels;
};

uint32_t catalog_string(struct catalog *catalog, const char *string);
uint32_t catalog_mapping(struct catalog *catalog, const struct mapping *mapping);
uint32_t catalog_frame(struct catalog *catalog, const struct frame_description *frame);
/* A short form of catalog_frame, for a frame with no source. */
uint32_t catalog_location(struct catalog *catalog, uint64_t address, uint32_t mapping,
                          const char *name, const char *linker_name);
/* Returns this catalog's id for a location of another catalog, and adds it if need be. */
uint32_t catalog_copy_location(struct catalog *catalog, const struct catalog *from,
                               uint32_t location);
/* Notes that a label's values are numbers in a unit, which may be empty. */
void catalog_add_numeric_label(struct catalog *catalog, const char *name, const char *unit);
void catalog_copy_numeric_labels(struct catalog *catalog, const struct catalog *from);
/* Returns the location of the frame `[incomplete: reason]`. */
uint32_t catalog_incomplete(struct catalog *catalog, const char *reason);

/* While a catalog is closed, it refuses new strings, functions and locations. */
void catalog_set_closed(struct catalog *catalog, bool is_closed);
size_t catalog_bytes(const struct catalog *catalog);
void catalog_free(struct catalog *catalog);

/* The names in the result point into the catalog, and are never NULL. */
struct frame_description catalog_describe(const struct catalog *catalog, uint32_t location);
/* Returns the name of a location's function, as a number in `strings`. */
uint32_t catalog_location_name(const struct catalog *catalog, uint32_t location);
/* Returns the name that servers get, which never has parameter types. */
const char *catalog_stable_name(const struct catalog *catalog, uint32_t location);

static inline const char *catalog_text(const struct catalog *catalog, uint32_t string)
{
    return string ? catalog->strings.entries[string].key : "";
}
