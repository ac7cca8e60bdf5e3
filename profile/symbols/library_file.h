/* Finding the symbols of a loaded library, whose file may have been deleted or replaced since. */
#pragma once

#include "profile/symbols/libraries.h"

/* Keeps the file open if it has symbols that the loaded image lacks, and there is room in `kept`.
 */
void library_file_keep(struct library *library, struct held_file kept[MOST_KEPT_FILES]);
/* Reads them from the file, or else from memory, and also from any separate debug file. Returns
 * NULL if there is no memory. */
struct symbols *library_file_read_symbols(struct library *library);
