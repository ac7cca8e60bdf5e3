#include "agent/session/imports.h"

#include "base/dynamic_section.h"

#include <dlfcn.h>
#include <link.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

struct search {
    uint64_t address;
    const char *name;
    void **slot;
    bool is_read_only;
};

static const Elf64_Phdr *segment_at(const struct dl_phdr_info *object, uint32_t type,
                                    uint64_t address)
{
    for (const Elf64_Phdr *header = object->dlpi_phdr;
         header < object->dlpi_phdr + object->dlpi_phnum; header++) {
        if (header->p_type == type &&
            (!address || address - object->dlpi_addr - header->p_vaddr < header->p_memsz))
            return header;
    }
    return NULL;
}

static bool fills_a_slot(const Elf64_Rela *relocation)
{
    uint64_t type = ELF64_R_TYPE(relocation->r_info);
    return type == R_AARCH64_JUMP_SLOT || type == R_AARCH64_GLOB_DAT ||
           type == R_X86_64_JUMP_SLOT || type == R_X86_64_GLOB_DAT;
}

/* The loader has used these tables, and its lock keeps them mapped. Returns 0 if there is none. */
static uint64_t find_slot(const struct dynamic_tables *tables, const char *name)
{
    const Elf64_Sym *symbols = (const void *)(uintptr_t)tables->symbols;
    const char *strings = (const void *)(uintptr_t)tables->strings;
    for (size_t table = 0; symbols && strings && table < 2; table++) {
        const Elf64_Rela *all = (const void *)(uintptr_t)tables->relocations[table].address;
        for (size_t i = 0; all && i < tables->relocations[table].size / sizeof *all; i++) {
            if (fills_a_slot(&all[i]) &&
                strcmp(strings + symbols[ELF64_R_SYM(all[i].r_info)].st_name, name) == 0)
                return all[i].r_offset;
        }
    }
    return 0;
}

static int search_object(struct dl_phdr_info *object, size_t size, void *argument)
{
    struct search *search = argument;
    const Elf64_Phdr *dynamic = segment_at(object, PT_DYNAMIC, 0);
    (void)size;
    if (!dynamic || !segment_at(object, PT_LOAD, search->address))
        return 0;
    const struct dynamic_tables tables =
        dynamic_section_read(peek_process, object->dlpi_addr + dynamic->p_vaddr, object->dlpi_addr);
    uint64_t offset = find_slot(&tables, search->name);
    uint64_t slot = object->dlpi_addr + offset;
    const Elf64_Phdr *relro = segment_at(object, PT_GNU_RELRO, slot);
    uint64_t page_mask = -(uint64_t)sysconf(_SC_PAGESIZE);
    search->slot = offset ? (void **)(uintptr_t)slot : NULL;
    /* The loader leaves the last page writable unless all of it is in the segment. */
    search->is_read_only =
        relro && slot < ((object->dlpi_addr + relro->p_vaddr + relro->p_memsz) & page_mask);
    return 1;
}

bool imports_replace(const void *address, const char *name, void *replacement, void **previous)
{
    struct search search = {.address = (uintptr_t)address, .name = name};
    Dl_info target;
    dl_iterate_phdr(search_object, &search);
    /* A slot that points into no object is signed, or is in use in some way that we do not know. */
    if (!search.slot || !dladdr(*search.slot, &target))
        return false;
    size_t page_size = (size_t)sysconf(_SC_PAGESIZE);
    void *page = (void *)((uintptr_t)search.slot & -page_size);
    if (search.is_read_only && mprotect(page, page_size, PROT_READ | PROT_WRITE) != 0)
        return false;
    if (previous)
        *previous = *search.slot;
    __atomic_store_n(search.slot, replacement, __ATOMIC_SEQ_CST);
    if (search.is_read_only)
        (void)mprotect(page, page_size, PROT_READ);
    return true;
}
