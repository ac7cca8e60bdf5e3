/* Copying the JIT's ARM64 .xdata, in standard form. */
#pragma once

#include "base/peek.h"
#include "base/text.h"

enum { XDATA_ENTRY_SIZE = 4 };

/* Adds the record at an address to info, and returns the length of its code, or 0. body is where
 * that code starts, or 0 for a funclet. If the first instruction needs a record of its own, that is
 * added to `entry`, and the other record and the length are those of the rest. */
uint64_t xdata_copy(peek_function *peek, uint64_t address, uint64_t body, struct text *entry,
                    struct text *info);
