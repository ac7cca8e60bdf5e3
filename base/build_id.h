#pragma once

#include <stddef.h>
#include <stdint.h>

enum { LONGEST_BUILD_ID = 64 }; /* bytes */

/* Sets hex to the build id among some ELF notes, if there is one. */
void build_id_from_notes(const uint8_t *notes, size_t size, char hex[2 * LONGEST_BUILD_ID + 1]);
