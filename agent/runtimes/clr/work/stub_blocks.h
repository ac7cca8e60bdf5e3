/* Tells the kinds of the stubs that CoreCLR puts in blocks among its methods. */
#pragma once

#include "base/peek.h"

/* Returns a kind, such as "virtual dispatch", or NULL if the address is in no such block.
 * `range_map` is the address of the runtime's RangeSectionMap. */
const char *stub_blocks_kind(peek_function *peek, unsigned major_version, uint64_t range_map,
                             uint64_t address);
