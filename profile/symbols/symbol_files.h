/* Reading symbols from ELF files, and finding the separate debug file of a stripped library. */
#pragma once

#include "base/build_id.h"
#include "profile/symbols/symbols.h"

struct elf_contents {
    char build_id[2 * LONGEST_BUILD_ID + 1];
    bool has_full_table; /* of symbols, and not only the exported ones */
    bool has_line_table;
    struct text link; /* the name of its debug file */
};

/* All but the path may be empty. */
struct debug_file_search {
    const char *path; /* of the library */
    const char *build_id;
    const char *link;
    const char *directory; /* the user's, which is searched first */
};

/* Describes an open file, and adds its symbols unless `symbols` is NULL. The caller frees the link.
 */
struct elf_contents symbol_files_read(int file, struct symbols *symbols);
/* Adds an open file's symbols, and closes it. It does nothing for -1. */
void symbol_files_add_and_close(struct symbols *symbols, int file);

/* These two return a descriptor, or -1. */

/* Opens only a regular file. */
int symbol_files_open(const char *path);
/* Opens the first debug file that has the library's build id. */
int symbol_files_open_debug_file(const struct debug_file_search *search);
