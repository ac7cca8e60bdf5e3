#include "cli/explain/relocations.h"

/* How to apply one type of relocation: the value is divided by `unit`, and stored in a bit field of
 * a word that is `size` bytes wide. */
struct form {
    uint32_t type;
    uint8_t size;
    uint8_t lowest_bit;
    uint8_t bits;
    uint8_t unit;
    bool is_relative;
};

/* One table serves both architectures, since their type numbers do not overlap. */
static const struct form forms[] = {
    {R_X86_64_64, 8, 0, 64, 1, false},      {R_X86_64_32, 4, 0, 32, 1, false},
    {R_X86_64_PC32, 4, 0, 32, 1, true},     {R_X86_64_PLT32, 4, 0, 32, 1, true},
    {R_AARCH64_ABS64, 8, 0, 64, 1, false},  {R_AARCH64_ABS32, 4, 0, 32, 1, false},
    {R_AARCH64_PREL32, 4, 0, 32, 1, true},  {R_AARCH64_JUMP26, 4, 0, 26, 4, true},
    {R_AARCH64_CALL26, 4, 0, 26, 4, true},  {R_AARCH64_CONDBR19, 4, 5, 19, 4, true},
    {R_AARCH64_TSTBR14, 4, 5, 14, 4, true},
};

static uint64_t section_address(Elf_Scn *section)
{
    GElf_Shdr header;
    return gelf_getshdr(section, &header) && header.sh_flags & SHF_ALLOC ? header.sh_offset : 0;
}

uint64_t relocated_address(Elf *elf, const GElf_Sym *symbol)
{
    return section_address(elf_getscn(elf, symbol->st_shndx)) + symbol->st_value;
}

static void apply(const struct form *form, uint8_t *place, uint64_t value)
{
    uint64_t mask = UINT64_MAX >> (64 - form->bits) << form->lowest_bit;
    uint64_t word = 0;
    memcpy(&word, place, form->size);
    word = (word & ~mask) | (value / form->unit << form->lowest_bit & mask);
    memcpy(place, &word, form->size);
}

static void apply_all(Elf *elf, Elf_Scn *table, Elf_Data *symbols, uint64_t address, uint8_t *bytes,
                      size_t size)
{
    const Elf_Data *data = elf_getdata(table, NULL);
    Elf64_Rela entry;
    GElf_Sym symbol;
    for (size_t at = 0; data && data->d_buf && at + sizeof entry <= data->d_size;
         at += sizeof entry) {
        memcpy(&entry, (const char *)data->d_buf + at, sizeof entry);
        const struct form *form = forms;
        while (form < forms + sizeof forms / sizeof *forms &&
               form->type != ELF64_R_TYPE(entry.r_info))
            form++;
        if (form == forms + sizeof forms / sizeof *forms || entry.r_offset >= size ||
            form->size > size - entry.r_offset ||
            !gelf_getsym(symbols, (int)ELF64_R_SYM(entry.r_info), &symbol))
            continue;
        uint64_t target = relocated_address(elf, &symbol) + (uint64_t)entry.r_addend;
        apply(form, bytes + entry.r_offset,
              target - (form->is_relative ? address + entry.r_offset : 0));
    }
}

void relocate(Elf *elf, Elf_Scn *section, uint8_t *bytes, size_t size)
{
    GElf_Shdr header;
    /* Assemblers put a section's relocations straight after it, so the search starts there and
     * wraps around. */
    Elf_Scn *table = section;
    do {
        table = elf_nextscn(elf, table);
        if (gelf_getshdr(table, &header) && header.sh_type == SHT_RELA &&
            elf_getscn(elf, header.sh_info) == section)
            return apply_all(elf, table, elf_getdata(elf_getscn(elf, header.sh_link), NULL),
                             section_address(section), bytes, size);
    } while (table != section);
}
