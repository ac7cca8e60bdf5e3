/* Finds a loaded ELF object's symbol, string, hash and relocation tables through its dynamic
 * section. The source is "Dynamic Section" in the System V ABI. */
#pragma once

#include "base/peek.h"

/* Each field is an address in this process, or 0 if the object has no such table. */
struct dynamic_tables {
    uint64_t symbols;
    uint64_t strings;
    uint64_t hash;
    uint64_t gnu_hash;
    struct relocation_table {
        uint64_t address;
        uint64_t size;
    } relocations[2]; /* DT_JMPREL for calls, then DT_RELA for data */
};

/* `address` is that of the dynamic section. `bias` is what the loader added to the addresses in the
 * object's file. */
struct dynamic_tables dynamic_section_read(peek_function *peek, uint64_t address, uint64_t bias);
/* Returns the number of dynamic symbols, which only the hash tables reveal. Returns 0 if they
 * cannot be read. */
uint32_t dynamic_section_count_symbols(peek_function *peek, const struct dynamic_tables *tables);
