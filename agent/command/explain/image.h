/* The functions in an ELF file or a ReadyToRun image, with their unwind information. */
#pragma once

#include "command/base/span.h"

#include <jitunwind.h>

struct image_function {
    uint64_t address; /* in a ReadyToRun image, an RVA */
    struct span code;
    struct span info; /* from its record to the end of the section; empty if it has none */
    uint64_t info_address;
    size_t name; /* an offset into the image's names, whose first is empty */
};

/* It borrows the file's bytes. */
struct image {
    enum jitunwind_arch arch;
    enum jitunwind_format format;
    struct text functions; /* of struct image_function, by address */
    struct text names;
    struct span frames; /* .eh_frame */
};

/* Returns NULL, or what is wrong with the file. Either way the image must be freed. */
const char *image_open(const struct text *file, struct image *image);
void image_free(struct image *image);

/* Describes a function to the library. storage holds what had to be copied. */
struct jitunwind_method image_method(const struct image *image,
                                     const struct image_function *function, struct text *storage);

static inline size_t image_count(const struct image *image)
{
    return image->functions.length / sizeof(struct image_function);
}

static inline struct image_function *image_function(const struct image *image, size_t number)
{
    return (struct image_function *)(void *)image->functions.bytes + number;
}

/* ---- For the readers of each kind of file ---- */

const char *image_read_elf(const struct text *file, struct image *image);
const char *image_read_ready_to_run(struct span file, struct image *image);
/* Adds an FDE to storage, after its CIE. Returns the CIE's size. */
size_t image_copy_frame(const struct image *image, struct span fde, struct text *storage);
