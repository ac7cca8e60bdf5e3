/* An object's function symbols, from its file and from a separate debug file, through libelf. */
#pragma once

#include "profile/objects.h"

struct symbols;

/* A file that is missing, malformed or of another build gives none. NULL means no memory. */
struct symbols *symbols_load(const struct object *object);

/* The name of the symbol whose size covers an address in the file, or NULL. */
const char *symbols_find(const struct symbols *symbols, uint64_t address);
