/* Facts about the process. api/setup.c records them when the library is loaded, and they never
 * change. */
#pragma once

#include "host.h"

struct link_map;
struct r_debug;

struct process {
    uint64_t entry;         /* the address of the program's first instruction */
    uint64_t stack_top;     /* an address on the main thread's stack, above all of its frames */
    uint64_t program_name;  /* argv[0] */
    uint64_t address_mask;  /* removes a pointer authentication code from an address */
    uint32_t vector_length; /* the SVE vector length in bytes, or 0 without SVE */
    const struct r_debug *loader_debug; /* the loader's list of objects; NULL in a static program */
    /* This object and all before it in the loader's list are permanent modules. It may be NULL. */
    const struct link_map *last_permanent_link;
    int (*find_object)(const void *address, void *result); /* glibc's _dl_find_object, or NULL */
};

extern struct process process __attribute__((visibility("hidden")));

static inline uint64_t process_address_mask(void)
{
    return HOST_SIGNS_ADDRESSES ? process.address_mask : UINT64_MAX;
}

static inline uint64_t process_strip(uint64_t address)
{
    return address & process_address_mask();
}

/* Returns whether an address is in the program's first few instructions, which have no caller. */
static inline bool process_entry_holds(uint64_t address)
{
    const uint64_t longest_entry_stub = 64;
    return address - process.entry < longest_entry_stub;
}
