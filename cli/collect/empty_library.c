#include "cli/collect/empty_library.h"

#include <elf.h>

enum { LARGEST_PAGE = 64 << 10 };

/* One segment maps the whole file. The loader requires a symbol table and a string table, and a
 * null symbol serves as both. Without PT_GNU_STACK it would make the stack executable. */
#define ADD_LIBRARY(bits)                                                                          \
    struct library {                                                                               \
        Elf##bits##_Ehdr header;                                                                   \
        Elf##bits##_Phdr segments[3];                                                              \
        Elf##bits##_Dyn dynamic[3];                                                                \
        Elf##bits##_Sym null;                                                                      \
    } library = {.header = {.e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS##bits,        \
                                        ELFDATA2LSB, EV_CURRENT},                                  \
                            .e_type = ET_DYN,                                                      \
                            .e_machine = (uint16_t)machine,                                        \
                            .e_version = EV_CURRENT,                                               \
                            .e_phoff = sizeof library.header,                                      \
                            .e_flags = machine == EM_ARM ? EF_ARM_EABI_VER5 : 0,                   \
                            .e_ehsize = sizeof library.header,                                     \
                            .e_phentsize = sizeof *library.segments,                               \
                            .e_phnum = sizeof library.segments / sizeof *library.segments},        \
                 .segments = {{.p_type = PT_LOAD,                                                  \
                               .p_flags = PF_R | PF_W,                                             \
                               .p_filesz = sizeof library,                                         \
                               .p_memsz = sizeof library,                                          \
                               .p_align = LARGEST_PAGE},                                           \
                              {.p_type = PT_DYNAMIC,                                               \
                               .p_flags = PF_R | PF_W,                                             \
                               .p_offset = offsetof(struct library, dynamic),                      \
                               .p_vaddr = offsetof(struct library, dynamic),                       \
                               .p_filesz = sizeof library.dynamic,                                 \
                               .p_memsz = sizeof library.dynamic},                                 \
                              {.p_type = PT_GNU_STACK, .p_flags = PF_R | PF_W}},                   \
                 .dynamic = {{DT_SYMTAB, {offsetof(struct library, null)}},                        \
                             {DT_STRTAB, {offsetof(struct library, null)}}}};                      \
    text_add_bytes(file, &library, sizeof library)

void empty_library_add(struct text *file, unsigned machine)
{
    if (machine == EM_386 || machine == EM_ARM) {
        ADD_LIBRARY(32);
    } else {
        ADD_LIBRARY(64);
    }
}
