/* A table of one ELF object's function symbols. Addresses are those in the object's file, before
 * any load bias. */
#pragma once

#include "base/peek.h"
#include "base/text.h"

#include <elf.h>

struct symbols;

/* Returns NULL if there is no memory. */
struct symbols *symbols_new(void);
void symbols_free(struct symbols *symbols);

/* Adds a symbol if it is a defined function with a size and a name, and ignores any other. */
void symbols_add(struct symbols *symbols, const Elf64_Sym *entry, const char *name);
/* Adds a loaded object's exported functions, given the address of its dynamic section. */
void symbols_add_loaded(struct symbols *symbols, peek_function *peek, uint64_t dynamic,
                        uint64_t bias);
/* Call this after the last addition and before the first search. */
void symbols_sort(struct symbols *symbols);

/* The next two functions treat a NULL table as an empty one. */

/* Returns the name of the symbol that covers an address, or NULL. */
const char *symbols_find(const struct symbols *symbols, uint64_t address);
/* For an address that no symbol covers, returns the end of the last symbol before it, or 0. */
uint64_t symbols_end_before(const struct symbols *symbols, uint64_t address);
