/* Finds the functions of CoreCLR that managed code calls, and their names, with no symbols.
 *
 * The runtime has tables of them, since it looks them up by name or number. JIT helpers are listed
 * in src/coreclr/inc/jithelpers.h of dotnet/runtime, FCalls in vm/ecalllist.h, and QCalls in
 * vm/qcallentrypoints.cpp. The tables are private, so each is recognised by its shape. */
#pragma once

#include "base/peek.h"
#include "base/vector.h"

#define HELPER_PREFIX "CORINFO_HELP_"
#define STRING_ALLOCATOR "FastAllocateString"

enum { LONGEST_ENTRY_NAME = 128 };

struct address_range {
    uint64_t start;
    uint64_t end;
};

/* Where the parts of a loaded library are. */
struct library_layout {
    struct address_range whole;
    struct address_range code;
    struct address_range tables; /* constant data that has pointers: PT_GNU_RELRO */
};

/* The names are addresses of strings, which are read only for the functions that are sampled. */
struct entry_point {
    uint64_t address;
    uint64_t name;
    uint64_t type; /* of an FCall's method, or 0 */
};

struct entry_points VECTOR(struct entry_point);

static inline bool range_holds(struct address_range range, uint64_t address)
{
    return address >= range.start && address < range.end;
}

/* Adds the FCalls and QCalls. */
void entry_points_add_calls(struct entry_points *points, peek_function *peek,
                            const struct library_layout *runtime);
/* Adds the JIT's helpers, some of which may be outside the runtime's library. Their names are in
 * the JIT's library, and their addresses are found through the runtime's export g_dacTable. */
void entry_points_add_helpers(struct entry_points *points, peek_function *peek,
                              const struct library_layout *runtime,
                              const struct library_layout *jit, uint64_t dac_table);
/* Adds the one FCall that is chosen at run time. */
void entry_points_add_string_allocator(struct entry_points *points, peek_function *peek,
                                       const struct library_layout *runtime, uint64_t dac_table);
/* Reads one of the names. Returns false unless it is an identifier. */
bool entry_points_read_name(peek_function *peek, uint64_t address, char name[LONGEST_ENTRY_NAME]);
