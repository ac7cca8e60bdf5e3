/* Reads the functions of an ELF file with libelf, from its symbols, .eh_frame and .debug_frame.
 * Those two sections are lists of CIEs (common information entries) and FDEs (frame description
 * entries), as in "Call Frame Information" in the DWARF standard and "Exception Frames" in the
 * Linux Standard Base. */
#include "cli/explain/image.h"

#include "cli/explain/relocations.h"

#include <demangle.h>
#include <gelf.h>
#include <stdlib.h>

/* Offsets in an FDE. Compilers encode its address range as pcrel|sdata4 in .eh_frame, and as two
 * 64-bit words in .debug_frame. This file assumes so, and the library checks it when it is asked
 * for a rule. */
enum { ENTRY_CIE_POINTER = 4, FDE_START = 8, FDE_LENGTH = 12, DEBUG_FDE_LENGTH = 16 };
enum { LARGEST_INFLATED = 1 << 30 };

struct elf_file {
    Elf *elf;
    const struct text *bytes;
    struct image *image;
    bool is_object;
};

static struct span code_at(const struct elf_file *file, uint64_t address, uint64_t size)
{
    struct span bytes = span_of(file->bytes);
    GElf_Phdr segment;
    if (file->is_object)
        return address ? span_part(bytes, address, size) : (struct span){0};
    for (int i = 0; gelf_getphdr(file->elf, i, &segment); i++) {
        if (segment.p_type == PT_LOAD && segment.p_flags & PF_X &&
            address - segment.p_vaddr < segment.p_filesz)
            return span_part(span_part(bytes, segment.p_offset, segment.p_filesz),
                             address - segment.p_vaddr, size);
    }
    return (struct span){0};
}

/* Returns a section's bytes, decompressed if need be, and relocated if this is an object file. */
static struct span content_of(const struct elf_file *file, Elf_Scn *section,
                              const GElf_Shdr *header)
{
    struct span content = span_part(span_of(file->bytes), header->sh_offset, header->sh_size);
    struct text *inflated = &file->image->inflated;
    GElf_Chdr compression;
    if (header->sh_flags & SHF_COMPRESSED) {
        bool is_inflated = !inflated->bytes && gelf_getchdr(section, &compression) &&
                           compression.ch_size <= LARGEST_INFLATED &&
                           elf_compress(section, 0, 0) == 1;
        const Elf_Data *data = is_inflated ? elf_getdata(section, NULL) : NULL;
        if (!data || !data->d_buf)
            return (struct span){0};
        text_add_bytes(inflated, data->d_buf, data->d_size);
        content = span_of(inflated);
    }
    if (file->is_object)
        relocate(file->elf, section, (uint8_t *)content.bytes, content.size);
    return content;
}

static struct span entry_at(struct span frames, uint64_t offset)
{
    uint64_t length = span_u32(frames, offset);
    return length < sizeof(uint32_t) ? (struct span){0}
                                     : span_part(frames, offset, sizeof(uint32_t) + length);
}

static void add_frames(const struct elf_file *file, struct span frames, uint64_t address)
{
    struct span entry;
    for (uint64_t at = 0; (entry = entry_at(frames, at)).size > 0; at += entry.size) {
        uint32_t pointer = span_u32(entry, ENTRY_CIE_POINTER);
        uint64_t start = address + at + FDE_START + (uint64_t)(int32_t)span_u32(entry, FDE_START);
        const struct image_function function = {
            .address = start,
            .code = code_at(file, start, span_u32(entry, FDE_LENGTH)),
            .info = entry,
            .info_address = address + at,
            .cie = entry_at(frames, at + ENTRY_CIE_POINTER - pointer)};
        if (pointer != 0 && function.code.size > 0)
            vector_add(&file->image->functions, function);
    }
}

static void add_debug_frames(const struct elf_file *file, struct span frames)
{
    struct span entry;
    for (uint64_t at = 0; (entry = entry_at(frames, at)).size > 0; at += entry.size) {
        uint32_t pointer = span_u32(entry, ENTRY_CIE_POINTER);
        uint64_t start = span_number(entry, FDE_START, sizeof start);
        struct span cie = entry_at(frames, pointer);
        const struct image_function function = {
            .address = start,
            .code = code_at(file, start, span_number(entry, DEBUG_FDE_LENGTH, sizeof start)),
            .info = entry,
            /* A placeholder: .debug_frame has no relative addresses. */
            .info_address = cie.size + 1,
            .cie = cie,
            .is_debug_frame = true};
        if (cie.size > 0 && start != 0 && function.code.size > 0)
            vector_add(&file->image->functions, function);
    }
}

static void add_symbols(const struct elf_file *file, Elf_Data *table, size_t strings)
{
    GElf_Sym symbol;
    for (int i = 0; gelf_getsym(table, i, &symbol); i++) {
        const char *name = elf_strptr(file->elf, strings, symbol.st_name);
        uint64_t address =
            file->is_object ? relocated_address(file->elf, &symbol) : symbol.st_value;
        const struct image_function function = {.address = address,
                                                .code = code_at(file, address, symbol.st_size),
                                                .name = file->image->names.length};
        if (GELF_ST_TYPE(symbol.st_info) != STT_FUNC || symbol.st_shndx == SHN_UNDEF || !name ||
            function.code.size == 0)
            continue;
        char *demangled = cplus_demangle_v3(name, DMGL_NO_OPTS);
        name = demangled ? demangled : name;
        text_add_bytes(&file->image->names, name, strlen(name) + 1);
        vector_add(&file->image->functions, function);
        free(demangled);
    }
}

static void read_section(const struct elf_file *file, Elf_Scn *section, const GElf_Shdr *header,
                         const char *name)
{
    if (header->sh_flags & SHF_EXECINSTR && !(header->sh_flags & SHF_COMPRESSED)) {
        struct span code = content_of(file, section, header);
        vector_add(&file->image->sections, code);
    } else if (strcmp(name, ".eh_frame") == 0) {
        add_frames(file, content_of(file, section, header),
                   file->is_object ? header->sh_offset : header->sh_addr);
    } else if (strcmp(name, ".debug_frame") == 0) {
        add_debug_frames(file, content_of(file, section, header));
    }
    file->image->has_own_convention |= strcmp(name, ".go.buildinfo") == 0;
}

static const char *read_sections(const struct elf_file *file)
{
    size_t section_names;
    Elf_Scn *symbols = NULL;
    GElf_Shdr header;
    if (elf_getshdrstrndx(file->elf, &section_names) != 0)
        return "its section headers are damaged or cut short";
    for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));) {
        if (!gelf_getshdr(section, &header))
            continue;
        const char *name = elf_strptr(file->elf, section_names, header.sh_name);
        if (header.sh_type == SHT_SYMTAB || (header.sh_type == SHT_DYNSYM && !symbols))
            symbols = section;
        else if (name && header.sh_type != SHT_NOBITS)
            read_section(file, section, &header, name);
    }
    if (symbols && gelf_getshdr(symbols, &header))
        add_symbols(file, elf_getdata(symbols, NULL), header.sh_link);
    return NULL;
}

static const char *read_file(struct elf_file *file)
{
    GElf_Ehdr header;
    if (!file->elf || !gelf_getehdr(file->elf, &header))
        return "its ELF header is damaged or cut short";
    if (header.e_ident[EI_CLASS] != ELFCLASS64 || header.e_ident[EI_DATA] != ELFDATA2LSB ||
        (header.e_machine != EM_AARCH64 && header.e_machine != EM_X86_64))
        return "it is for neither ARM64 nor x86-64";
    file->is_object = header.e_type == ET_REL;
    file->image->arch = header.e_machine == EM_AARCH64 ? JITUNWIND_ARCH_ARM64 : JITUNWIND_ARCH_X64;
    file->image->format = JITUNWIND_EH_FRAME;
    return read_sections(file);
}

const char *image_read_elf(const struct text *file, struct image *image)
{
    elf_version(EV_CURRENT);
    struct elf_file opened = {elf_memory(file->bytes, file->length), file, image, false};
    const char *problem = read_file(&opened);
    elf_end(opened.elf);
    return problem;
}
