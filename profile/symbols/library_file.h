/* Finding the symbols of a loaded library, whose file may have been deleted or replaced since. */
#pragma once

#include "profile/symbols/libraries.h"

/* Keeps the file open if it has symbols that the loaded image lacks. */
void library_file_keep(struct library *library);
/* From the file, or else from memory, and from a separate debug file. NULL means no memory. */
struct symbols *library_file_read_symbols(struct library *library);
