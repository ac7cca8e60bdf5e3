/* The libraries that can be unloaded and have compact rules. A compact rule has no room for an
 * identity, so all of those in a library's range are cleared before another library takes it. */
#pragma once

#include "modules/module.h"

/* Before a rule of the module is cached. Returns false if there is no room for another. */
bool libraries_note(const struct module *module);

/* The code of the library at an address, if it is still loaded; otherwise an empty range.
 * Compact rules that are looked up afterwards are that library's. */
struct range libraries_verify(uint64_t address);
