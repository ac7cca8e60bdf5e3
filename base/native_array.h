/* Reads a NativeArray, the sparse array in which a ReadyToRun image keeps data for each method. The
 * source is docs/design/coreclr/botr/readytorun-format.md in dotnet/runtime. */
#pragma once

#include "base/pe.h"

/* Finds the RVA of an element, given the array's. Returns false if the element is absent. */
bool native_array_find(const struct pe_image *image, uint32_t array, uint32_t index,
                       uint32_t *element);
/* Decodes a variable-length integer and moves past it. It is 0 if it cannot be read. */
uint32_t native_array_take_number(const struct pe_image *image, uint32_t *rva);
