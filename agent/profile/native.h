/* Frames in the program and its libraries. For the worker alone. */
#pragma once

#include "profile/catalog.h"

/* Returns false if no loaded object holds the frame. */
bool native_locate(struct catalog *catalog, uint64_t address, uint32_t *location);
/* Where the function at an address starts, if that is known, and otherwise the address. */
uint64_t native_function_or(uint64_t address);
bool native_is_agent(uint64_t address);
