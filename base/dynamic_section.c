#include "base/dynamic_section.h"

#include <elf.h>

enum { MOST_ENTRIES = 1024, MOST_SYMBOLS = 1 << 20, BUCKETS_AT_ONCE = 256 };

struct gnu_hash_header {
    uint32_t bucket_count;
    uint32_t first_symbol;
    uint32_t filter_words;
    uint32_t filter_shift;
};

struct dynamic_tables dynamic_section_read(peek_function *peek, uint64_t address, uint64_t bias)
{
    struct dynamic_tables tables = {0};
    Elf64_Dyn entry;
    for (size_t i = 0; i < MOST_ENTRIES && peek(address + i * sizeof entry, &entry, sizeof entry) &&
                       entry.d_tag != DT_NULL;
         i++) {
        /* glibc's loader adds the bias to most of these addresses in place. musl's adds it to
         * none. */
        uint64_t pointer = entry.d_un.d_ptr + (entry.d_un.d_ptr < bias ? bias : 0);
        if (entry.d_tag == DT_SYMTAB)
            tables.symbols = pointer;
        else if (entry.d_tag == DT_STRTAB)
            tables.strings = pointer;
        else if (entry.d_tag == DT_HASH)
            tables.hash = pointer;
        else if (entry.d_tag == DT_GNU_HASH)
            tables.gnu_hash = pointer;
        else if (entry.d_tag == DT_JMPREL || entry.d_tag == DT_RELA)
            tables.relocations[entry.d_tag == DT_RELA].address = pointer;
        else if (entry.d_tag == DT_PLTRELSZ || entry.d_tag == DT_RELASZ)
            tables.relocations[entry.d_tag == DT_RELASZ].size = entry.d_un.d_val;
    }
    return tables;
}

/* A GNU hash table does not store the number of symbols. Its chains are laid out in order, so the
 * last symbol is the one that ends the chain which starts at the highest index. The lowest bit of a
 * hash marks the end of a chain. */
static uint32_t count_by_gnu_hash(peek_function *peek, uint64_t address)
{
    struct gnu_hash_header header;
    uint32_t last = 0;
    if (!peek(address, &header, sizeof header) || header.bucket_count > MOST_SYMBOLS)
        return 0;
    address += sizeof header + header.filter_words * sizeof(uint64_t);
    for (uint32_t left = header.bucket_count, count; left > 0; left -= count) {
        uint32_t buckets[BUCKETS_AT_ONCE];
        count = left < BUCKETS_AT_ONCE ? left : BUCKETS_AT_ONCE;
        if (!peek(address, buckets, count * sizeof *buckets))
            return 0;
        for (uint32_t i = 0; i < count; i++)
            last = buckets[i] > last ? buckets[i] : last;
        address += count * sizeof *buckets;
    }
    for (uint32_t hash; last >= header.first_symbol && last < MOST_SYMBOLS; last++) {
        if (!peek(address + (last - header.first_symbol) * sizeof hash, &hash, sizeof hash))
            return 0;
        if (hash & 1)
            return last + 1;
    }
    return 0;
}

uint32_t dynamic_section_count_symbols(peek_function *peek, const struct dynamic_tables *tables)
{
    uint32_t counts[2]; /* DT_HASH starts with the numbers of buckets and of symbols */
    if (tables->hash && peek(tables->hash, counts, sizeof counts))
        return counts[1] <= MOST_SYMBOLS ? counts[1] : 0;
    return tables->gnu_hash ? count_by_gnu_hash(peek, tables->gnu_hash) : 0;
}
