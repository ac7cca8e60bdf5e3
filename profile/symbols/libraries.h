/* The program and its native libraries, for naming addresses. One thread may use the list at a
 * time.
 *
 * A sample is named a moment after it was taken, when its library may have been unloaded and its
 * address reused. So the list is updated before each batch of samples is named, and a library that
 * has gone stays in it until that batch is done. */
#pragma once

#include "base/build_id.h"
#include "base/held_file.h"
#include "profile/symbols/function_starts.h"
#include "profile/symbols/symbols.h"

struct library {
    uint64_t serial; /* no other library has had it, and it is not 0 */
    uint64_t bias;   /* how far it lies from the addresses in its file */
    uint64_t start;  /* of all its segments, and so of its ELF header */
    uint64_t end;
    uint64_t code_start; /* of its executable segments */
    uint64_t code_end;
    uint64_t code_offset;    /* in the file */
    uint64_t dynamic;        /* the address of its dynamic section, or 0 */
    uint64_t first_file_end; /* where the first segment's mapping of the file ends */
    bool is_program;
    bool is_unloaded;
    bool is_doubtful; /* it is new, and one that was never seen may have had its address */
    char build_id[2 * LONGEST_BUILD_ID + 1];
    struct text path;
    const char *symbol_directory; /* borrowed from the list; it may be empty */

    struct held_file file;   /* kept until its symbols are read, since it may be replaced */
    struct symbols *symbols; /* this and the next are made when they are first needed */
    struct function_starts starts;
    bool has_starts;
    bool has_line_table; /* its own file has one; this is known once its symbols are read */
};

enum { MOST_KEPT_FILES = 64 };

struct library_list VECTOR(struct library *);

/* Start from {0}. */
struct libraries {
    struct library_list loaded; /* by ascending address */
    struct library_list unloaded;
    struct loader_counts {
        uint64_t loads;
        uint64_t unloads;
    } counts;
    uint64_t last_serial;
    struct text symbol_directory; /* optional: set it before the first update */
    /* Copies of the libraries' open files, which show when there is room for another. */
    struct held_file kept_files[MOST_KEPT_FILES];
};

/* Takes the loader's lock, though only for a moment if nothing has changed. */
void libraries_update(struct libraries *libraries);
/* Call this after naming a batch of samples that began after an update. */
void libraries_forget_unloaded(struct libraries *libraries);
void libraries_free(struct libraries *libraries);

/* Returns the library that held an address when a waiting sample was taken, or NULL if there was
 * none. If that cannot be told, it returns NULL and sets is_ambiguous. */
struct library *libraries_find(struct libraries *libraries, uint64_t address, bool *is_ambiguous);
const struct symbols *library_symbols(struct library *library);
