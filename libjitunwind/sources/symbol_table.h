/* Reads the function symbols of an ELF file, as the System V ABI describes them. The agent and the
 * command use libelf for this, which the library cannot link because of its licence. */
#pragma once

#include <elf.h>
#include <stdbool.h>
#include <stddef.h>

struct symbol_table {
    Elf64_Sym *symbols; /* only functions, sorted by address */
    size_t count;
    char *names;
};

/* Reads .symtab, or .dynsym if the file has been stripped. The caller frees both arrays. Returns
 * false if there is neither, or no memory. */
bool symbol_table_read(int file, uint64_t file_size, struct symbol_table *table);

/* Returns the name of the function that holds an address of the file, and stores its start. Returns
 * NULL if there is none. */
const char *symbol_table_find(const struct symbol_table *table, uint64_t address, uint64_t *start);
