#include "libc.h"
#include "modules/module.h"
#include "os/process.h"

#include <link.h>
#include <stdatomic.h>
#include <string.h>

enum { MOST_PERMANENT = 256, MOST_LINKS = 4096, FIND_OBJECT_RESERVED = 8 };

/* glibc's struct dl_find_object, which older headers lack. */
struct found_object {
    uint64_t flags;
    uint64_t map_start;
    uint64_t map_end;
    const struct link_map *link_map;
    uint64_t eh_frame;
    uint64_t reserved[FIND_OBJECT_RESERVED];
};

static struct module permanent[MOST_PERMANENT];
static atomic_uint permanent_count;

void module_keep(const struct module *module)
{
    unsigned count = atomic_load_explicit(&permanent_count, memory_order_relaxed); /* one writer */
    if (count < MOST_PERMANENT) {
        permanent[count] = *module;
        permanent[count].is_permanent = true;
        /* Release: pairs with module_find, which then sees the entry whole. */
        atomic_store_explicit(&permanent_count, count + 1, memory_order_release);
    }
}

static bool ask_loader(uint64_t address, struct found_object *found)
{
    return process.find_object(memory_at(address), found) == 0;
}

/* A library's ELF header lies at its bias. The list may change meanwhile, so reads are checked. */
static uint64_t scan_link_map(uint64_t address)
{
    if (!process.loader_debug)
        return 0;
    uint64_t nearest = 0;
    struct link_map link = {.l_next = process.loader_debug->r_map};
    for (int i = 0; i < MOST_LINKS && link.l_next; i++) {
        if (!memory_read_checked((uintptr_t)link.l_next, &link, sizeof link))
            break;
        if (link.l_addr <= address && link.l_addr > nearest)
            nearest = link.l_addr;
    }
    return nearest;
}

static bool parse_library(uint64_t base, uint64_t address, struct module *module)
{
    struct reader memory;
    Elf64_Ehdr header;
    reader_over_process(&memory, 0, 0);
    if (!reader_get(&memory, base, &header, sizeof header) ||
        memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 ||
        !module_parse(&memory, header.e_type == ET_DYN ? base : 0, base + header.e_phoff,
                      header.e_phnum, address, module))
        return false;
    /* module_is_loaded knows no more than that an object's first page is readable. */
    if (module->identity.address - base > MEMORY_PAGE - sizeof module->identity.word)
        module->identity.address = 0;
    module->is_permanent = !LIBC_UNLOADS_LIBRARIES;
    return true;
}

bool module_find(uint64_t address, struct module *module)
{
    unsigned count = atomic_load_explicit(&permanent_count, memory_order_acquire);
    for (unsigned i = 0; i < count; i++) {
        if (range_holds(permanent[i].code, address)) {
            *module = permanent[i];
            return true;
        }
    }
    struct found_object found;
    /* The loader runs a library's indirect function resolvers before it can find that library. */
    bool is_settled = !process.loader_debug || process.loader_debug->r_state == RT_CONSISTENT;
    if (process.find_object && ask_loader(address, &found))
        return parse_library(found.map_start, address, module);
    return (!process.find_object || !is_settled) &&
           parse_library(scan_link_map(address), address, module);
}

bool module_find_object(uint64_t address, struct loaded_object *object)
{
    struct module module;
    if (!module_find(address, &module))
        return false;
    *object = module.object;
    return true;
}

bool module_is_loaded(struct identity identity)
{
    struct found_object found;
    /* While it unloads a library, the loader still reports pages that it has unmapped. */
    if (process.find_object && process.loader_debug && ask_loader(identity.address, &found) &&
        identity.address - found.map_start < MEMORY_PAGE &&
        *(const volatile int *)&process.loader_debug->r_state == RT_CONSISTENT)
        return memory_word(identity.address) == identity.word;
    uint64_t word;
    return memory_read_checked(identity.address, &word, sizeof word) && word == identity.word;
}
