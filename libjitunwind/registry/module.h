/* Native code: finds the ELF object that holds an address, without taking the loader's lock. */
#pragma once

#include "formats/cfi.h"

#include <elf.h>

struct range {
    uint64_t start;
    uint64_t size;
};

/* Bytes in a library's first page that tell it from a later library at the same address. They are
 * the start of its build id, or else its program headers. */
struct identity {
    uint64_t extent; /* their range, packed by extent_of; 0 if there is no identity */
    uint64_t word;   /* those bytes if they fit, and otherwise their hash */
};

/* The fields that dl_iterate_phdr would report. */
struct loaded_object {
    uint64_t bias;
    uint64_t headers;
    uint64_t header_count;
};

/* One executable segment of a loaded ELF object, and the place of its CFI. */
struct elf_module {
    struct loaded_object object;
    struct range code;
    struct range info; /* the segment that holds eh_frame_hdr, or else the last read-only one */
    uint64_t eh_frame_hdr;
    uint64_t eh_frame; /* set only without an eh_frame_hdr; see module_locate_frames */
    struct identity identity;
    bool has_build_id;
    bool is_readable;  /* its code is not execute-only */
    bool is_permanent; /* it cannot be unloaded, so it is always read directly */
};

static inline bool range_holds(struct range range, uint64_t address)
{
    return address - range.start < range.size;
}

/* Fills in a module from the program headers. Returns false if no executable segment holds the
 * address. */
bool module_parse(struct reader *memory, uint64_t bias, uint64_t headers, unsigned count,
                  uint64_t address, struct elf_module *module);

/* Searches for .eh_frame in a module that has no .eh_frame_hdr. It reads the module directly, so
 * the module must stay loaded. */
void module_locate_frames(struct elf_module *module, struct budget *budget);

/* Records a module that will never be unloaded. Call it at load, or with the writers' lock held.
 * Returns false if the table is full, and the module is then found like any other. */
bool module_add_permanent(const struct elf_module *module);

/* Returns the permanent module that holds an address, or NULL. */
const struct elf_module *module_find_permanent(uint64_t address);
/* Finds any other module. Its headers are read through `memory`. */
bool module_find_loaded(struct reader *memory, uint64_t address, struct elf_module *module);
bool module_is_loaded(struct identity identity, struct budget *budget);

/* Parses the FDE that covers an address. *nearest gets the address of the last FDE that starts at
 * or before the address, or 0, whether or not that FDE covers it. */
bool module_find_fde(const struct elf_module *module, struct reader *info, uint64_t address,
                     struct fde *fde, uint64_t *nearest);

static inline bool module_find(struct reader *memory, uint64_t address, struct elf_module *module)
{
    const struct elf_module *kept = module_find_permanent(address);
    if (kept)
        *module = *kept;
    return kept || module_find_loaded(memory, address, module);
}
