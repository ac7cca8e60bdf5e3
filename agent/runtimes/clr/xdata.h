/* Copies the JIT's ARM64 unwind data (.xdata), and corrects it where it departs from the
 * standard. */
#pragma once

#include "agent/runtimes/clr/code_view.h"
#include "base/text.h"

enum { XDATA_ENTRY_SIZE = 4 };

/* Appends the record at `address` to `info`. Returns the length of the code that it describes, or 0
 * on failure. `body` is where that code starts, or 0 for a funclet (an exception handler that is
 * compiled as a function of its own).
 *
 * If the first instruction needs a separate record, that one is appended to `entry`. Then `info`
 * and the length describe only the code after the first XDATA_ENTRY_SIZE bytes. */
uint64_t xdata_copy(const struct code_view *view, uint64_t address, uint64_t body,
                    struct text *entry, struct text *info);
