/* Copying the JIT's ARM64 .xdata, in standard form. */
#pragma once

#include "util/peek.h"
#include "util/text.h"

/* Adds the record at an address to info, and returns the length of its code, or 0. body is where
 * that code starts, or 0 for a funclet. */
uint64_t xdata_copy(peek_function *peek, uint64_t address, uint64_t body, struct text *info);
