/* Naming addresses in the program and its native libraries. */
#pragma once

#include "profile/model/catalog.h"
#include "profile/symbols/libraries.h"

/* Adds a location for an address in a library, and returns its id. A function with no symbol is
 * named by the library and the offset at which it starts. */
uint32_t native_locate(struct libraries *libraries, struct catalog *catalog,
                       struct library *library, uint64_t address);
/* Returns the name for a C++ or Rust symbol, which the caller frees, or NULL for any other. */
char *native_demangle(const char *symbol);
bool native_has_symbol(struct libraries *libraries, uint64_t address);
/* Returns where the function at an address starts, if unwind data says, and otherwise the address.
 */
uint64_t native_function_or(uint64_t address);
