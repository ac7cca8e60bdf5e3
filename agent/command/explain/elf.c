#include "command/explain/image.h"

#include <demangle.h>
#include <gelf.h>
#include <stdlib.h>

/* Offsets in an entry of .eh_frame. Compilers write an FDE's range as pcrel|sdata4; the library
 * checks that, when it is asked for a rule. */
enum { ENTRY_CIE_POINTER = 4, FDE_START = 8, FDE_LENGTH = 12 };

struct elf_file {
    Elf *elf;
    struct span bytes;
    struct image *image;
};

static struct span code_at(const struct elf_file *file, uint64_t address, uint64_t size)
{
    GElf_Phdr segment;
    for (int i = 0; gelf_getphdr(file->elf, i, &segment); i++) {
        if (segment.p_type == PT_LOAD && address - segment.p_vaddr < segment.p_filesz)
            return span_part(span_part(file->bytes, segment.p_offset, segment.p_filesz),
                             address - segment.p_vaddr, size);
    }
    return (struct span){0};
}

static struct span entry_at(struct span frames, uint64_t offset)
{
    uint64_t length = span_u32(frames, offset);
    return length < sizeof(uint32_t) ? (struct span){0}
                                     : span_part(frames, offset, sizeof(uint32_t) + length);
}

static void add_frames(const struct elf_file *file, const GElf_Shdr *section)
{
    struct span frames = span_part(file->bytes, section->sh_offset, section->sh_size);
    struct span entry;
    file->image->frames = frames;
    for (uint64_t at = 0; (entry = entry_at(frames, at)).size > 0; at += entry.size) {
        uint64_t place = section->sh_addr + at;
        uint64_t start = place + FDE_START + (uint64_t)(int32_t)span_u32(entry, FDE_START);
        const struct image_function function = {
            start, code_at(file, start, span_u32(entry, FDE_LENGTH)), entry, place, 0};
        if (span_u32(entry, ENTRY_CIE_POINTER) != 0 && function.code.size > 0)
            text_add_bytes(&file->image->functions, &function, sizeof function);
    }
}

/* The library reads all that it is given at each question, so it gets one function's share. */
size_t image_copy_frame(const struct image *image, struct span fde, struct text *storage)
{
    uint64_t pointer_offset = (uint64_t)(fde.bytes - image->frames.bytes) + ENTRY_CIE_POINTER;
    struct span cie = entry_at(image->frames, pointer_offset - span_u32(fde, ENTRY_CIE_POINTER));
    uint32_t pointer = (uint32_t)cie.size + ENTRY_CIE_POINTER;
    text_add_bytes(storage, cie.bytes, cie.size);
    text_add_bytes(storage, fde.bytes, ENTRY_CIE_POINTER);
    text_add_bytes(storage, &pointer, sizeof pointer);
    text_add_bytes(storage, fde.bytes + FDE_START, fde.size - FDE_START);
    return cie.size;
}

static void add_symbols(const struct elf_file *file, Elf_Data *table, size_t strings)
{
    GElf_Sym symbol;
    for (int i = 0; gelf_getsym(table, i, &symbol); i++) {
        const char *name = elf_strptr(file->elf, strings, symbol.st_name);
        const struct image_function function = {.address = symbol.st_value,
                                                .code =
                                                    code_at(file, symbol.st_value, symbol.st_size),
                                                .name = file->image->names.length};
        if (GELF_ST_TYPE(symbol.st_info) != STT_FUNC || symbol.st_shndx == SHN_UNDEF || !name ||
            function.code.size == 0)
            continue;
        char *demangled = cplus_demangle_v3(name, DMGL_NO_OPTS);
        name = demangled ? demangled : name;
        text_add_bytes(&file->image->names, name, strlen(name) + 1);
        text_add_bytes(&file->image->functions, &function, sizeof function);
        free(demangled);
    }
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
        else if (name && strcmp(name, ".eh_frame") == 0 && header.sh_type != SHT_NOBITS &&
                 !file->image->frames.bytes)
            add_frames(file, &header);
    }
    if (symbols && gelf_getshdr(symbols, &header))
        add_symbols(file, elf_getdata(symbols, NULL), header.sh_link);
    return NULL;
}

static const char *read_file(const struct elf_file *file)
{
    GElf_Ehdr header;
    if (!file->elf || !gelf_getehdr(file->elf, &header))
        return "its ELF header is damaged or cut short";
    if (header.e_ident[EI_CLASS] != ELFCLASS64 || header.e_ident[EI_DATA] != ELFDATA2LSB ||
        (header.e_machine != EM_AARCH64 && header.e_machine != EM_X86_64))
        return "it is for neither ARM64 nor x86-64";
    if (header.e_type == ET_REL)
        return "it is an object file; link it first";
    file->image->arch = header.e_machine == EM_AARCH64 ? JITUNWIND_ARCH_ARM64 : JITUNWIND_ARCH_X64;
    file->image->format = JITUNWIND_EH_FRAME;
    return read_sections(file);
}

const char *image_read_elf(const struct text *file, struct image *image)
{
    elf_version(EV_CURRENT);
    const struct elf_file opened = {elf_memory(file->bytes, file->length), span_of(file), image};
    const char *fault = read_file(&opened);
    elf_end(opened.elf);
    return fault;
}
