/* Native code: finding the ELF object that holds an address, without the loader's lock. */
#pragma once

#include "formats/cfi.h"

#include <elf.h>

struct range {
    uint64_t start;
    uint64_t size;
};

/* Bytes in a library's first page that tell it from a later one at the same address: the start of
 * its build id, or else its program headers. */
struct identity {
    uint64_t extent; /* as in a witness; 0 if there is none */
    uint64_t word;   /* those bytes if they fit, and otherwise their hash */
};

/* What dl_iterate_phdr would say. */
struct loaded_object {
    uint64_t bias;
    uint64_t headers;
    uint64_t header_count;
};

struct elf_module {
    struct loaded_object object;
    struct range code;
    struct range info; /* the segment that holds eh_frame_hdr, or else the last read-only one */
    uint64_t eh_frame_hdr;
    uint64_t eh_frame; /* if it has no header; see module_locate_frames */
    struct identity identity;
    bool has_build_id;
    bool is_readable;  /* its code is not execute-only */
    bool is_permanent; /* it cannot be unloaded, so it is always read without a check */
};

static inline bool range_holds(struct range range, uint64_t address)
{
    return address - range.start < range.size;
}

/* Describes an object by the executable segment that holds an address. */
bool module_parse(struct reader *memory, uint64_t bias, uint64_t headers, unsigned count,
                  uint64_t address, struct elf_module *module);

/* Looks for CFI that no header points to. The module is read directly, so it must stay loaded. */
void module_locate_frames(struct elf_module *module, struct budget *budget);

/* At load, or with the writers' lock: notes a module that stays for good. Returns false if there is
 * no room, and it is then found like any other. */
bool module_add_permanent(const struct elf_module *module);

/* A module that has been kept, or NULL. */
const struct elf_module *module_find_permanent(uint64_t address);
/* Any other, with its headers read through memory. */
bool module_find_loaded(struct reader *memory, uint64_t address, struct elf_module *module);
bool module_is_loaded(struct identity identity, struct budget *budget);

/* Opens the FDE that describes an address. nearest gets the address of the last FDE that starts at
 * or before it, or 0, whether or not that one describes it. */
bool module_find_fde(const struct elf_module *module, struct reader *info, uint64_t address,
                     struct fde *fde, uint64_t *nearest);

static inline bool module_find(struct reader *memory, uint64_t address, struct elf_module *module)
{
    const struct elf_module *kept = module_find_permanent(address);
    if (kept)
        *module = *kept;
    return kept || module_find_loaded(memory, address, module);
}
