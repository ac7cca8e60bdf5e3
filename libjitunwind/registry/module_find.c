/* Finds the ELF object at an address, and checks later that it is still loaded. Permanent modules
 * are in a table. Others are found with glibc's _dl_find_object, or else by scanning the loader's
 * list. */
#include "libc.h"
#include "os/process.h"
#include "registry/module.h"

#include <link.h>
#include <stdatomic.h>
#include <string.h>

enum { MAX_PERMANENT = 256, MAX_LINKS = 96, FIND_OBJECT_RESERVED = 8 };

/* glibc's struct dl_find_object, which older headers lack. */
struct found_object {
    uint64_t flags;
    uint64_t map_start;
    uint64_t map_end;
    const struct link_map *link_map;
    uint64_t eh_frame;
    uint64_t reserved[FIND_OBJECT_RESERVED];
};

static struct elf_module permanent[MAX_PERMANENT];
static atomic_uint permanent_count;

bool module_add_permanent(const struct elf_module *module)
{
    /* There is one writer. */
    unsigned count = atomic_load_explicit(&permanent_count, memory_order_relaxed);
    if (count < MAX_PERMANENT) {
        permanent[count] = *module;
        permanent[count].is_permanent = true;
        /* Release: pairs with module_find_permanent, which then sees the complete entry. */
        atomic_store_explicit(&permanent_count, count + 1, memory_order_release);
    }
    return count < MAX_PERMANENT;
}

static bool ask_loader(uint64_t address, struct found_object *found)
{
    return process.find_object(memory_at(address), found) == 0;
}

/* Returns the highest load bias at or below an address, which is where that library's ELF header
 * lies. The loader may change its list meanwhile, so every read goes through the kernel, and the
 * caller validates the result. If the list is too long for one scan, the next scan starts where
 * this one stopped. */
static uint64_t scan_link_map(uint64_t address, struct budget *budget)
{
    static _Atomic(struct link_map *) unscanned; /* relaxed, since it is only a hint */
    if (!process.loader_debug)
        return 0;
    uint64_t nearest = 0;
    struct link_map link = {.l_next =
                                atomic_exchange_explicit(&unscanned, NULL, memory_order_relaxed)};
    if (!link.l_next)
        link.l_next = process.last_permanent_link ? process.last_permanent_link->l_next
                                                  : process.loader_debug->r_map;
    for (int i = 0; i < MAX_LINKS && link.l_next; i++) {
        if (!budget_spend(budget, COST_KERNEL_READ) ||
            !memory_read_checked((uintptr_t)link.l_next, &link, sizeof link))
            return nearest;
        if (link.l_addr <= address && link.l_addr > nearest)
            nearest = link.l_addr;
    }
    atomic_store_explicit(&unscanned, link.l_next, memory_order_relaxed);
    return nearest;
}

/* Computes an identity's word from memory. Program headers are hashed one at a time, because this
 * runs on the caller's small stack. If budget is NULL, they are read directly. */
static bool read_identity(uint64_t extent, struct budget *budget, uint64_t *word)
{
    uint64_t start = extent_start(extent);
    uint64_t end = start + extent_size(extent);
    Elf64_Phdr header;
    if (budget && end - start == sizeof *word)
        return budget_spend(budget, COST_KERNEL_READ) &&
               memory_read_checked(start, word, sizeof *word);
    *word = 0;
    for (; start < end; start += sizeof header) {
        if (budget && (!budget_spend(budget, COST_KERNEL_READ) ||
                       !memory_read_checked(start, &header, sizeof header)))
            return false;
        *word += fingerprint_hash(start, budget ? &header : memory_at(start), sizeof header);
    }
    return true;
}

static bool parse_library(struct reader *memory, uint64_t base, uint64_t address,
                          struct elf_module *module)
{
    Elf64_Ehdr header;
    if (!base || !reader_get(memory, base, &header, sizeof header) ||
        memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 ||
        !module_parse(memory, header.e_type == ET_DYN ? base : 0, base + header.e_phoff,
                      header.e_phnum, address, module))
        return false;
    module->is_permanent = !LIBC_UNLOADS_LIBRARIES;
    /* module_is_loaded can rely only on an object's first page being readable, so the identity must
     * lie there. */
    struct identity *identity = &module->identity;
    module->has_build_id &=
        extent_start(identity->extent) - base <= MEMORY_PAGE - sizeof identity->word;
    if (module->has_build_id)
        return true;
    uint64_t size = header.e_phnum * sizeof(Elf64_Phdr);
    identity->extent = extent_of(base + header.e_phoff, size);
    if (header.e_phoff > MEMORY_PAGE || header.e_phoff + size > MEMORY_PAGE ||
        !read_identity(identity->extent, memory->budget, &identity->word))
        identity->extent = 0;
    return true;
}

const struct elf_module *module_find_permanent(uint64_t address)
{
    unsigned count = atomic_load_explicit(&permanent_count, memory_order_acquire);
    for (unsigned i = 0; i < count; i++) {
        if (range_holds(permanent[i].code, address))
            return &permanent[i];
    }
    return NULL;
}

bool module_find_loaded(struct reader *memory, uint64_t address, struct elf_module *module)
{
    struct found_object found;
    /* The loader runs a library's indirect function (IFUNC) resolvers before _dl_find_object knows
     * that library. So the list is also scanned while the loader is busy. */
    bool is_settled = !process.loader_debug || process.loader_debug->r_state == RT_CONSISTENT;
    uint64_t base = 0;
    if (process.find_object && ask_loader(address, &found))
        base = found.map_start;
    else if (!process.find_object || !is_settled)
        base = scan_link_map(address, memory->budget);
    return parse_library(memory, base, address, module);
}

static NOINLINE bool is_in_first_page(uint64_t address)
{
    struct found_object found;
    /* While the loader unloads a library, it still reports pages that it has unmapped. So its
     * answer counts only if it is idle. */
    return process.find_object && process.loader_debug && ask_loader(address, &found) &&
           address - found.map_start < MEMORY_PAGE &&
           *(const volatile int *)&process.loader_debug->r_state == RT_CONSISTENT;
}

bool module_is_loaded(struct identity identity, struct budget *budget)
{
    uint64_t word;
    bool is_mapped = is_in_first_page(extent_start(identity.extent));
    if (is_mapped && extent_size(identity.extent) == sizeof word)
        return memory_word(extent_start(identity.extent)) == identity.word;
    return read_identity(identity.extent, is_mapped ? NULL : budget, &word) &&
           word == identity.word;
}
