/* Finding the native code in a ReadyToRun image. */
#pragma once

#include "base/peek.h"

#include <jitunwind.h>

enum { LONGEST_OWNER_NAME = 256 };

/* Fills in a table's code, entries and base from a mapped image with code for its format. */
bool ready_to_run_table(peek_function *peek, uint64_t base, struct jitunwind_table *table);

/* Whether a mapped image holds the code of other images. */
bool ready_to_run_is_composite(peek_function *peek, uint64_t base);

/* For a component of a composite image: the file name of the image that holds its code. */
bool ready_to_run_owner(peek_function *peek, uint64_t base, bool is_flat,
                        char name[LONGEST_OWNER_NAME]);

/* Where the metadata of any assembly lies, with native code or without. */
bool ready_to_run_metadata(peek_function *peek, uint64_t base, bool is_flat, uint64_t *address,
                           uint32_t *size);
