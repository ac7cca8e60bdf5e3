/* Copying the JIT's ARM64 .xdata, in standard form. */
#pragma once

#include "util/peek.h"
#include "util/text.h"

/* Adds the record at an address to info, and returns the length of its code, or 0. */
uint64_t xdata_copy(peek_function *peek, uint64_t address, bool is_osr, struct text *info);
