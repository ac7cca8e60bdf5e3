/* Facts about the process, noted at load and never changed. */
#pragma once

#include <stdint.h>

struct r_debug;

struct process {
    uint64_t entry;         /* the program's first instruction */
    uint64_t stack_top;     /* an address on the first thread's stack, above all of its frames */
    uint64_t program_name;  /* argv[0] */
    uint32_t vector_length; /* SVE's, in bytes, or 0 */
    const struct r_debug *loader_debug;                    /* NULL in a static program */
    int (*find_object)(const void *address, void *result); /* glibc's _dl_find_object, or NULL */
};

extern struct process process;
