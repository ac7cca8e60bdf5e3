#include "sources/symbol_table.h"

#include <stdlib.h>
#include <unistd.h>

/* Returns a copy of a part of the file with a null byte after it, or NULL. */
static void *read_part(int file, uint64_t file_size, uint64_t offset, uint64_t size)
{
    char *part = offset <= file_size && size <= file_size - offset ? calloc(1, size + 1) : NULL;
    if (part && pread(file, part, size, (off_t)offset) == (ssize_t)size)
        return part;
    free(part);
    return NULL;
}

/* Of several names for one function, the one that sorts last is used. That is a global name if
 * there is one. */
static int compare(const void *first, const void *second)
{
    const Elf64_Sym *a = first;
    const Elf64_Sym *b = second;
    if (a->st_value != b->st_value)
        return a->st_value < b->st_value ? -1 : 1;
    return (ELF64_ST_BIND(a->st_info) != STB_LOCAL) - (ELF64_ST_BIND(b->st_info) != STB_LOCAL);
}

static void keep_functions(struct symbol_table *table, size_t count, uint64_t names_size)
{
    for (size_t i = 0; i < count; i++) {
        const Elf64_Sym symbol = table->symbols[i];
        if (ELF64_ST_TYPE(symbol.st_info) == STT_FUNC && symbol.st_shndx != SHN_UNDEF &&
            symbol.st_size > 0 && symbol.st_name < names_size && table->names[symbol.st_name])
            table->symbols[table->count++] = symbol;
    }
    qsort(table->symbols, table->count, sizeof *table->symbols, compare);
}

bool symbol_table_read(int file, uint64_t file_size, struct symbol_table *table)
{
    Elf64_Ehdr header;
    *table = (struct symbol_table){0};
    if (pread(file, &header, sizeof header, 0) != sizeof header)
        return false;
    Elf64_Shdr *sections =
        read_part(file, file_size, header.e_shoff, header.e_shnum * sizeof *sections);
    const Elf64_Shdr *best = NULL;
    for (size_t i = 0; sections && i < header.e_shnum; i++) {
        if (sections[i].sh_link < header.e_shnum &&
            (sections[i].sh_type == SHT_SYMTAB || (sections[i].sh_type == SHT_DYNSYM && !best)))
            best = &sections[i];
    }
    if (best) {
        const Elf64_Shdr *names = &sections[best->sh_link];
        table->symbols = read_part(file, file_size, best->sh_offset, best->sh_size);
        table->names = read_part(file, file_size, names->sh_offset, names->sh_size);
    }
    bool is_read = best && table->symbols && table->names;
    if (is_read) {
        keep_functions(table, best->sh_size / sizeof *table->symbols,
                       sections[best->sh_link].sh_size);
    } else {
        free(table->symbols);
        free(table->names);
    }
    free(sections);
    return is_read;
}

const char *symbol_table_find(const struct symbol_table *table, uint64_t address, uint64_t *start)
{
    size_t low = 0; /* the number of symbols that start at or before the address */
    for (size_t high = table->count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (table->symbols[middle].st_value <= address)
            low = middle + 1;
        else
            high = middle;
    }
    const Elf64_Sym *symbol = low ? &table->symbols[low - 1] : NULL;
    if (!symbol || address - symbol->st_value >= symbol->st_size)
        return NULL;
    *start = symbol->st_value;
    return table->names + symbol->st_name;
}
