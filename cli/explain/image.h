/* Lists the functions in an ELF file, a ReadyToRun image or a jitdump, with their code and unwind
 * data. `explain` and `check` both work on this list. */
#pragma once

#include "base/span.h"
#include "base/vector.h"

#include <jitunwind.h>

struct image_function {
    uint64_t address; /* an RVA in a ReadyToRun image, and a file offset in an object file */
    struct span code;
    /* Its unwind data, which may run on to the end of the section; empty if it has none. */
    struct span info;
    uint64_t info_address;
    size_t name;     /* an offset into the image's names; 0 is the empty name */
    struct span cie; /* set only if `info` is a single FDE */
    bool is_debug_frame;
};

/* An image points into the file's bytes, which must outlive it. */
struct image {
    enum jitunwind_arch arch;
    enum jitunwind_format format;
    struct VECTOR(struct image_function) functions; /* by address, or in a jitdump's own order */
    struct text names;
    struct text inflated;                /* .debug_frame, if the file has it compressed */
    struct VECTOR(struct span) sections; /* an ELF file's executable sections */
    bool has_own_convention; /* Go and JITs need not preserve the C ABI's callee-saved registers */
};

/* Returns NULL, or a message that says what is wrong with the file. The caller must free the image
 * in either case. An object file's bytes are relocated in place. */
const char *image_open(const struct text *file, struct image *image);
void image_free(struct image *image);

/* Describes a function in the form that the library takes. The result may point into `storage`. */
struct jitunwind_method image_method(const struct image *image,
                                     const struct image_function *function, struct text *storage);

/* Checks a function's unwind data against its code. Returns an array with a finding for each byte
 * of the code, which the caller frees, or NULL if memory ran out. */
struct jitunwind_finding *image_check(const struct image *image,
                                      const struct image_function *function);

static inline bool finding_is_conflict(struct jitunwind_finding finding)
{
    return finding.verdict >= JITUNWIND_CONFLICT_CFA;
}

/* The readers for each kind of file, which image_open chooses between. */

const char *image_read_elf(const struct text *file, struct image *image);
const char *image_read_ready_to_run(struct span file, struct image *image);
const char *image_read_jitdump(struct span file, struct image *image);
