/* Native code: finding the ELF object that holds an address, without the loader's lock. */
#pragma once

#include "os/reader.h"

#include <elf.h>

struct range {
    uint64_t start;
    uint64_t size;
};

/* The first bytes of a build id, which tell a library from a later one at the same address. */
struct identity {
    uint64_t address; /* 0 if there is none */
    uint64_t word;
};

/* What dl_iterate_phdr would say. */
struct loaded_object {
    uint64_t bias;
    uint64_t headers;
    uint64_t header_count;
};

struct module {
    struct loaded_object object;
    struct range code;
    struct range info; /* the segment that holds eh_frame_hdr */
    uint64_t eh_frame_hdr;
    struct identity identity;
    bool is_permanent; /* it cannot be unloaded, so it is read without a check */
};

static inline bool range_holds(struct range range, uint64_t address)
{
    return address - range.start < range.size;
}

/* Describes an object by the executable segment that holds an address. */
bool module_parse(struct reader *memory, uint64_t bias, uint64_t headers, unsigned count,
                  uint64_t address, struct module *module);

/* At load, or with the writers' lock: notes a module that stays for good. Any beyond the table's
 * room are found later. */
void module_keep(const struct module *module);

bool module_find(uint64_t address, struct module *module);
bool module_find_object(uint64_t address, struct loaded_object *object);
bool module_is_loaded(struct identity identity);
