/* Reads the headers of a PE image, such as a .NET assembly, from memory or from a file's bytes.
 *
 * The sources are Microsoft's "PE Format", ECMA-335 II.25.3.3 for the CLI header, and
 * docs/design/coreclr/botr/readytorun-format.md in dotnet/runtime. An RVA (relative virtual
 * address) is an offset from the start of the image as a loader would map it. */
#pragma once

#include "base/peek.h"
#include "base/span.h"

/* A ReadyToRun image stores its machine number XORed with a constant for its operating system. */
enum { MACHINE_ARM64 = 0xaa64, MACHINE_AMD64 = 0x8664, MACHINE_LINUX_XOR = 0x7b79 };
enum { PE32 = 0x10b, PE32_PLUS = 0x20b };
enum {
    PE_EXPORTS = 0,
    PE_EXCEPTIONS = 3,
    PE_DEBUG = 6,
    PE_CLI_HEADER = 14,
    PE_DIRECTORY_COUNT = 16
};
enum { PE_MOST_SECTIONS = 96, PE_SECTION_EXECUTE = 0x20000000 };
enum {
    READYTORUN_METHOD_DEF_ENTRY_POINTS = 103,
    READYTORUN_DEBUG_INFO = 105,
    READYTORUN_OWNER_COMPOSITE_EXECUTABLE = 116,
    READYTORUN_HOT_COLD_MAP = 120,
};

/* IMAGE_DATA_DIRECTORY */
struct pe_range {
    uint32_t rva;
    uint32_t size;
};

/* IMAGE_SECTION_HEADER */
struct pe_section {
    char name[8];
    uint32_t size;
    uint32_t rva;
    uint32_t file_size;
    uint32_t file_offset;
    uint32_t unused[3];
    uint32_t characteristics;
};

struct pe_image {
    peek_function *peek; /* NULL if the image is read from `file` */
    struct span file;
    uint64_t base;
    bool is_flat; /* the sections lie at their file offsets, and not at their RVAs */
    uint16_t machine;
    uint16_t magic; /* PE32 or PE32_PLUS */
    uint16_t section_count;
    struct pe_range directories[PE_DIRECTORY_COUNT];
    struct pe_section sections[PE_MOST_SECTIONS]; /* copied once, as each peek is a system call */
};

/* Both return false if the headers are damaged or cut short. There is nothing to free. */
bool pe_open_memory(struct pe_image *image, peek_function *peek, uint64_t base, bool is_flat);
bool pe_open_file(struct pe_image *image, struct span file);

/* Returns the section that holds all of a range, or NULL. */
const struct pe_section *pe_find_section(const struct pe_image *image, struct pe_range range);
/* Finds the address of a range, or its offset in a file. It fails if no section holds the range. */
bool pe_locate(const struct pe_image *image, struct pe_range range, uint64_t *address);
bool pe_read(const struct pe_image *image, struct pe_range range, void *buffer);

/* Finds an assembly's ECMA-335 metadata. */
bool pe_find_metadata(const struct pe_image *image, struct pe_range *metadata);
/* Returns the major version of an image's ReadyToRun format, or 0 if it has no such code. */
unsigned pe_ready_to_run_version(const struct pe_image *image);
/* Finds a READYTORUN_* section. */
bool pe_find_ready_to_run(const struct pe_image *image, uint32_t type, struct pe_range *content);

/* For a file: the bytes from an RVA to the end of its section. They are empty if it has none. */
struct span pe_bytes_from(const struct pe_image *image, uint32_t rva);

static inline struct span pe_bytes(const struct pe_image *image, struct pe_range range)
{
    return span_part(pe_bytes_from(image, range.rva), 0, range.size);
}

/* A RUNTIME_FUNCTION is {begin, unwind data} on ARM64, and {begin, end, unwind data} on x64. */
static inline size_t runtime_function_size(bool is_arm64)
{
    return (is_arm64 ? 2 : 3) * sizeof(uint32_t);
}
