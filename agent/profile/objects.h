/* The ELF objects that are loaded. This takes the loader's lock. */
#pragma once

#include "util/text.h"

#include <limits.h>

enum { LONGEST_BUILD_ID = 64 }; /* bytes */

struct object {
    uint64_t bias;
    uint64_t start; /* of the executable segment */
    uint64_t end;
    uint64_t file_offset;
    const void *image; /* for the vDSO, which has no file */
    char build_id[2 * LONGEST_BUILD_ID + 1];
    char path[PATH_MAX];
};

bool object_find(uint64_t address, struct object *object);

/* Sets hex to the build id among some notes, if there is one. */
void build_id_from_notes(const uint8_t *notes, size_t size, char hex[2 * LONGEST_BUILD_ID + 1]);
