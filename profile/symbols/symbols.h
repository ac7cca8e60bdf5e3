/* A table of one ELF object's function symbols, by the addresses in its file. */
#pragma once

#include "base/peek.h"
#include "base/text.h"

#include <elf.h>

struct symbols;

/* NULL means no memory. */
struct symbols *symbols_new(void);
void symbols_free(struct symbols *symbols);

/* Anything but a defined function with a size and a name is passed over. */
void symbols_add(struct symbols *symbols, const Elf64_Sym *entry, const char *name);
/* Adds a loaded object's exported functions, given the address of its dynamic section. */
void symbols_add_loaded(struct symbols *symbols, peek_function *peek, uint64_t dynamic,
                        uint64_t bias);
/* Between the last addition and the first search. */
void symbols_sort(struct symbols *symbols);

/* These two take a NULL table as an empty one. */

/* The name of the symbol whose size covers an address, or NULL. */
const char *symbols_find(const struct symbols *symbols, uint64_t address);
/* For an address that no symbol covers: where the last symbol before it ends, or 0. */
uint64_t symbols_end_before(const struct symbols *symbols, uint64_t address);
