/* Frames in the program and its libraries. For the worker alone. */
#pragma once

#include "profile/model/catalog.h"
#include "profile/symbols/libraries.h"

uint32_t native_locate(struct catalog *catalog, struct library *library, uint64_t address);
bool native_has_symbol(uint64_t address);
/* Where the function at an address starts, if unwind data says, and otherwise the address. */
uint64_t native_function_or(uint64_t address);
bool native_is_agent(uint64_t address);
