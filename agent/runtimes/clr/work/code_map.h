/* What the worker knows of the runtime's own code: where its libraries are, and what each function
 * that managed code calls is for. */
#pragma once

#include "agent/runtimes/clr/work/entry_points.h"
#include "base/intern.h"
#include "base/text.h"

/* Start from {0}. It is never freed, since the runtime stays loaded. */
struct code_map {
    struct library_layout runtime;
    struct library_layout
        jit; /* empty until it is loaded; in a single-file program, the runtime's */
    uint64_t dac_table;
    bool has_entry_points;
    struct entry_points entry_points;
    uint64_t write_barrier;        /* the runtime may run a copy of it, outside its library */
    struct intern_table functions; /* by where they start; a value is an id in `frames`, or 0 */
    struct intern_table frames;
};

/* Finds the libraries that are not known yet, given any address in the runtime's. */
void code_map_update(struct code_map *map, const void *in_runtime);

/* Returns the kind of the stub at an address, or NULL if it is not known. */
const char *code_map_stub_kind(const struct code_map *map, unsigned major_version,
                               uint64_t address);

/* The tables that these two read are complete only once managed code has run. */

/* Returns the frame for the work of a function that managed code has called, or NULL. */
const char *code_map_frame_of(struct code_map *map, uint64_t function);
/* Says whether an address is in the runtime's copy of the write barrier. */
bool code_map_is_write_barrier(struct code_map *map, uint64_t address);
