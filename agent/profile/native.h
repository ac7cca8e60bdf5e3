/* Frames in the program and its libraries. For the worker alone. */
#pragma once

#include "profile/catalog.h"
#include "sampling/samples.h"

/* Returns false if no loaded object holds the frame. */
bool native_locate(struct catalog *catalog, const struct raw_frame *frame, uint32_t *location);
bool native_is_agent(uint64_t address);
