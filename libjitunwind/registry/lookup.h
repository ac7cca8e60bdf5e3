/* Answers the questions about an address that need no rule. These implement jitunwind_lookup,
 * jitunwind_find_function, and the drop-in's search for an ELF object. */
#pragma once

#include "registry/module.h"

int lookup_code(const void *address, struct jitunwind_code *code, char *name, size_t name_size);
int lookup_function(const void *address, uint64_t *start);
bool lookup_object(uint64_t address, struct loaded_object *object);
