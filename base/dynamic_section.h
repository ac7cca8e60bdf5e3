/* The tables that a loaded ELF object's dynamic section points to, as in the System V ABI. */
#pragma once

#include "base/peek.h"

/* Each is an address in this process, or 0 if the object has no such table. */
struct dynamic_tables {
    uint64_t symbols;
    uint64_t strings;
    uint64_t hash;
    uint64_t gnu_hash;
    struct relocation_table {
        uint64_t address;
        uint64_t size;
    } relocations[2]; /* for calls, and for data */
};

/* bias is how far the object lies from the addresses in its file. */
struct dynamic_tables dynamic_section_read(peek_function *peek, uint64_t address, uint64_t bias);
/* The number of symbols, which only the hash tables give. It is 0 if they cannot be read. */
uint32_t dynamic_section_count_symbols(peek_function *peek, const struct dynamic_tables *tables);
