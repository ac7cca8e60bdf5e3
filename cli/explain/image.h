/* The functions in an ELF file, a ReadyToRun image or a jitdump, with their unwind information. */
#pragma once

#include "base/span.h"
#include "base/vector.h"

#include <jitunwind.h>

struct image_function {
    uint64_t address; /* in a ReadyToRun image an RVA, and in an object file an offset */
    struct span code;
    struct span info; /* from its record to the end of the section; empty if it has none */
    uint64_t info_address;
    size_t name;     /* an offset into the image's names, whose first is empty */
    struct span cie; /* if info is one FDE */
    bool is_debug_frame;
};

/* It borrows the file's bytes. */
struct image {
    enum jitunwind_arch arch;
    enum jitunwind_format format;
    struct VECTOR(struct image_function) functions; /* by address, or in a jitdump's own order */
    struct text names;
    struct text inflated;                /* .debug_frame, if the file has it compressed */
    struct VECTOR(struct span) sections; /* an ELF file's executable sections */
    bool has_own_convention; /* Go and JITs need not keep the C ABI's callee-saved registers */
};

/* Returns NULL, or what is wrong with the file. Either way the image must be freed. An object file
 * is relocated in place. */
const char *image_open(const struct text *file, struct image *image);
void image_free(struct image *image);

/* Describes a function to the library. storage holds what had to be copied. */
struct jitunwind_method image_method(const struct image *image,
                                     const struct image_function *function, struct text *storage);

/* Checks a function's information against its code. Returns a finding for each byte of the code, to
 * be freed, or NULL if memory has run out. */
struct jitunwind_finding *image_check(const struct image *image,
                                      const struct image_function *function);

static inline bool finding_is_conflict(struct jitunwind_finding finding)
{
    return finding.verdict >= JITUNWIND_CONFLICT_CFA;
}

/* ---- For the readers of each kind of file ---- */

const char *image_read_elf(const struct text *file, struct image *image);
const char *image_read_ready_to_run(struct span file, struct image *image);
const char *image_read_jitdump(struct span file, struct image *image);
