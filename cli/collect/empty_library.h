/* Makes a shared library that has nothing in it, for any little-endian architecture. */
#pragma once

#include "base/text.h"

/* `machine` is an ELF header's e_machine. */
void empty_library_add(struct text *file, unsigned machine);
