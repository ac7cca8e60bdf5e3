#include "profile/symbols/symbols.h"

#include "base/dynamic_section.h"
#include "base/vector.h"

#include <stdlib.h>
#include <string.h>

enum { LONGEST_LOADED_NAME = 4096, NAME_PIECE = 64 };

enum { ADDRESS_BITS = 48, RANK_BITS = 16, MOST_UNDERSCORES = 15, LONGEST_RANKED = 4095 };

/* It is packed, since a process's libraries have tens of thousands. */
struct symbol {
    uint64_t start : ADDRESS_BITS;
    uint64_t alias_rank
        : RANK_BITS; /* of several names for one address, the lowest rank is shown */
    uint32_t size;
    uint32_t name; /* an offset into names */
};

struct symbols {
    struct VECTOR(struct symbol) entries;
    struct text names;
};

struct symbols *symbols_new(void)
{
    return calloc(1, sizeof(struct symbols));
}

void symbols_free(struct symbols *symbols)
{
    if (!symbols)
        return;
    vector_free(&symbols->entries);
    text_free(&symbols->names);
    free(symbols);
}

static bool is_function(const Elf64_Sym *entry)
{
    unsigned type = ELF64_ST_TYPE(entry->st_info);
    return (type == STT_FUNC || type == STT_GNU_IFUNC) && entry->st_shndx != SHN_UNDEF &&
           entry->st_size > 0;
}

/* The best alias has the fewest leading underscores, and then the shortest name. */
static uint16_t rank_of(const char *name)
{
    size_t underscores = strspn(name, "_");
    underscores = underscores < MOST_UNDERSCORES ? underscores : MOST_UNDERSCORES;
    return (uint16_t)(underscores * (LONGEST_RANKED + 1) + strnlen(name, LONGEST_RANKED));
}

void symbols_add(struct symbols *symbols, const Elf64_Sym *entry, const char *name)
{
    const uint64_t highest_address = (UINT64_C(1) << ADDRESS_BITS) - 1;
    bool fits = entry->st_value <= highest_address && entry->st_size <= UINT32_MAX &&
                symbols->names.length <= UINT32_MAX;
    if (!fits || !is_function(entry) || !name || !*name)
        return;
    const struct symbol symbol = {entry->st_value & highest_address, rank_of(name),
                                  (uint32_t)entry->st_size, (uint32_t)symbols->names.length};
    text_add_bytes(&symbols->names, name, strlen(name) + 1);
    if (!symbols->names.failed)
        vector_add(&symbols->entries, symbol);
}

/* Reads a string in aligned pieces, so that no read crosses into a page that may be unmapped. */
static bool peek_name(peek_function *peek, uint64_t address, char name[LONGEST_LOADED_NAME])
{
    for (size_t at = 0, size; at + NAME_PIECE <= LONGEST_LOADED_NAME; at += size) {
        size = NAME_PIECE - (address + at) % NAME_PIECE;
        if (!peek(address + at, name + at, size))
            return false;
        if (memchr(name + at, '\0', size))
            return true;
    }
    return false;
}

void symbols_add_loaded(struct symbols *symbols, peek_function *peek, uint64_t dynamic,
                        uint64_t bias)
{
    const struct dynamic_tables tables = dynamic_section_read(peek, dynamic, bias);
    uint32_t count = dynamic_section_count_symbols(peek, &tables);
    Elf64_Sym entry;
    for (uint32_t i = 0; i < count && peek(tables.symbols + i * sizeof entry, &entry, sizeof entry);
         i++) {
        char name[LONGEST_LOADED_NAME];
        if (is_function(&entry) && peek_name(peek, tables.strings + entry.st_name, name))
            symbols_add(symbols, &entry, name);
    }
}

/* Orders symbols by address. Among aliases the best comes last, where the search finds it. */
static int compare(const void *left, const void *right)
{
    const struct symbol *a = left;
    const struct symbol *b = right;
    if (a->start != b->start)
        return a->start < b->start ? -1 : 1;
    return (a->alias_rank < b->alias_rank) - (a->alias_rank > b->alias_rank);
}

void symbols_sort(struct symbols *symbols)
{
    vector_sort(&symbols->entries, compare);
}

/* Returns the last symbol that starts at or before an address, or NULL. */
static const struct symbol *last_up_to(const struct symbols *symbols, uint64_t address)
{
    if (!symbols)
        return NULL;
    const struct symbol *entries = symbols->entries.items;
    size_t low = 0;
    size_t high = symbols->entries.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (entries[middle].start <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low > 0 ? &entries[low - 1] : NULL;
}

const char *symbols_find(const struct symbols *symbols, uint64_t address)
{
    const struct symbol *symbol = last_up_to(symbols, address);
    return symbol && address - symbol->start < symbol->size ? symbols->names.bytes + symbol->name
                                                            : NULL;
}

uint64_t symbols_end_before(const struct symbols *symbols, uint64_t address)
{
    const struct symbol *symbol = last_up_to(symbols, address);
    return symbol ? (uint64_t)symbol->start + symbol->size : 0;
}
