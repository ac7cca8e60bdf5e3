/* Facts about the process, noted at load and never changed. */
#pragma once

#include "host.h"

struct link_map;
struct r_debug;

struct process {
    uint64_t entry;         /* the program's first instruction */
    uint64_t stack_top;     /* an address on the first thread's stack, above all of its frames */
    uint64_t program_name;  /* argv[0] */
    uint64_t address_mask;  /* removes a pointer authentication code */
    uint32_t vector_length; /* SVE's, in bytes, or 0 */
    const struct r_debug *loader_debug;         /* NULL in a static program */
    const struct link_map *last_permanent_link; /* it and all before it are kept modules, or NULL */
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

/* Whether an address is in the program's first few instructions, which have no caller. */
static inline bool process_entry_holds(uint64_t address)
{
    const uint64_t longest_entry_stub = 64;
    return address - process.entry < longest_entry_stub;
}
