/* Finds the native code, unwind table, metadata and debug information of an assembly that the
 * runtime has loaded. A ReadyToRun image is an assembly that was compiled ahead of time; base/pe.h
 * names the format's sources. `is_flat` means that the image lies in memory as it does in its file.
 */
#pragma once

#include "base/peek.h"

#include <jitunwind.h>

enum { LONGEST_OWNER_NAME = 256 };

/* Fills in a table's code, entries and base from a mapped image. Returns false unless the image has
 * native code for the architecture that table->format implies. */
bool ready_to_run_table(peek_function *peek, uint64_t base, struct jitunwind_table *table);

/* Returns whether a mapped image is a composite one, which holds the code of other assemblies. */
bool ready_to_run_is_composite(peek_function *peek, uint64_t base);

/* If an assembly's code is in a composite image, gets that image's file name and returns true. */
bool ready_to_run_owner(peek_function *peek, uint64_t base, bool is_flat,
                        char name[LONGEST_OWNER_NAME]);

/* Finds the metadata of any assembly, whether or not it has native code. */
bool ready_to_run_metadata(peek_function *peek, uint64_t base, bool is_flat, uint64_t *address,
                           uint32_t *size);

/* Returns the address of the debug information of the method whose code starts at an address, or 0.
 * It also gives the major version of the image's format. */
uint64_t ready_to_run_debug_info(peek_function *peek, uint64_t base, uint64_t method_start,
                                 bool is_arm64, unsigned *version);
