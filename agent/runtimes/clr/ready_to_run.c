#include "agent/runtimes/clr/ready_to_run.h"

#include "base/host.h"
#include "base/pe.h"

#include <string.h>

enum {
    PE32_SHORTFALL = 2, /* its directories start this many earlier */
    DIRECTORY_EXPORT = 0,
    DIRECTORY_EXCEPTION = 3,
    DIRECTORY_CLI = 14,
    DIRECTORY_COUNT = 16,
    SECTION_EXECUTE = 0x20000000,
    READYTORUN_SIGNATURE = 0x525452,
    SECTION_OWNER_COMPOSITE_EXECUTABLE = 116,
    MOST_SECTIONS = 96,
    MOST_RECORDS = 64,
};

struct directory {
    uint32_t rva;
    uint32_t size;
};

struct pe_header {
    uint32_t signature;
    uint16_t machine;
    uint16_t section_count;
    uint32_t unused[3];
    uint16_t optional_size;
    uint16_t characteristics;
    uint16_t magic; /* the optional header starts here */
    uint8_t unused_optional[110];
    struct directory directories[DIRECTORY_COUNT];
};

struct section {
    char name[8];
    uint32_t size;
    uint32_t rva;
    uint32_t file_size;
    uint32_t file_offset;
    uint32_t unused[3];
    uint32_t characteristics;
};

struct ready_to_run_header {
    uint32_t signature;
    uint32_t version;
    uint32_t flags;
    uint32_t record_count;
};

struct record {
    uint32_t type;
    struct directory content;
};

struct image {
    peek_function *peek;
    uint64_t base;
    bool is_flat; /* laid out as in its file */
    struct pe_header header;
    struct section sections[MOST_SECTIONS]; /* each peek is a system call */
};

static bool open_image(struct image *image)
{
    uint32_t offset;
    if (!image->peek(image->base + DOS_PE_POINTER, &offset, sizeof offset) ||
        !image->peek(image->base + offset, &image->header, sizeof image->header))
        return false;
    uint64_t sections =
        image->base + offset + offsetof(struct pe_header, magic) + image->header.optional_size;
    struct directory *directories = image->header.directories;
    if (image->header.magic == PE32)
        memmove(directories,
                (uint8_t *)&image->header + offsetof(struct pe_header, directories) -
                    PE32_SHORTFALL * sizeof *directories,
                sizeof image->header.directories);
    return image->header.signature == PE_SIGNATURE &&
           (image->header.magic == PE32 || image->header.magic == PE32_PLUS) &&
           image->header.section_count <= MOST_SECTIONS &&
           image->peek(sections, image->sections,
                       image->header.section_count * sizeof(struct section));
}

static bool find_section(const struct image *image, struct directory range, struct section *section)
{
    for (size_t i = 0; i < image->header.section_count; i++) {
        *section = image->sections[i];
        if (range.rva >= section->rva &&
            (uint64_t)range.rva + range.size <= (uint64_t)section->rva + section->size)
            return true;
    }
    return false;
}

static bool locate(const struct image *image, struct directory range, uint64_t *address)
{
    struct section section;
    if (!find_section(image, range, &section))
        return false;
    *address =
        image->base +
        (image->is_flat ? (uint64_t)section.file_offset + (range.rva - section.rva) : range.rva);
    return true;
}

static bool read_at(const struct image *image, uint32_t rva, void *buffer, uint32_t size)
{
    uint64_t address;
    return locate(image, (struct directory){rva, size}, &address) &&
           image->peek(address, buffer, size);
}

bool ready_to_run_table(peek_function *peek, uint64_t base, struct jitunwind_table *table)
{
    struct image image = {.peek = peek, .base = base};
    unsigned machine = table->format == JITUNWIND_ARM64_XDATA ? MACHINE_ARM64 : MACHINE_AMD64;
    if (!open_image(&image) || image.header.machine != (machine ^ MACHINE_LINUX_XOR))
        return false;
    struct directory functions = image.header.directories[DIRECTORY_EXCEPTION];
    struct section section;
    uint32_t first;
    uint8_t last_byte;
    /* Only the code's own section is taken, since the gaps between sections may be unmapped. */
    if (functions.size == 0 || !find_section(&image, functions, &section) ||
        !read_at(&image, functions.rva + functions.size - 1, &last_byte, sizeof last_byte) ||
        !read_at(&image, functions.rva, &first, sizeof first) ||
        !find_section(&image, (struct directory){first, 1}, &section) ||
        !(section.characteristics & SECTION_EXECUTE) ||
        !peek(base + section.rva + section.size - 1, &last_byte, sizeof last_byte))
        return false;
    table->code = (const void *)(uintptr_t)(base + section.rva);
    table->code_size = section.size;
    table->entries = (const void *)(uintptr_t)(base + functions.rva);
    table->entry_count =
        functions.size / runtime_function_size(table->format == JITUNWIND_ARM64_XDATA);
    table->base = base;
    return true;
}

/* It exports its ReadyToRun header, and no other image exports anything. */
bool ready_to_run_is_composite(peek_function *peek, uint64_t base)
{
    struct image image = {.peek = peek, .base = base};
    return open_image(&image) && image.header.directories[DIRECTORY_EXPORT].size > 0;
}

bool ready_to_run_owner(peek_function *peek, uint64_t base, bool is_flat,
                        char name[LONGEST_OWNER_NAME])
{
    struct image image = {.peek = peek, .base = base, .is_flat = is_flat};
    struct directory native;
    struct ready_to_run_header header;
    if (!open_image(&image) ||
        !read_at(&image, image.header.directories[DIRECTORY_CLI].rva + CLI_MANAGED_NATIVE_HEADER,
                 &native, sizeof native) ||
        !read_at(&image, native.rva, &header, sizeof header) ||
        header.signature != READYTORUN_SIGNATURE)
        return false;
    struct record records[MOST_RECORDS];
    uint32_t count = header.record_count < MOST_RECORDS ? header.record_count : MOST_RECORDS;
    if (!read_at(&image, native.rva + (uint32_t)sizeof header, records,
                 count * (uint32_t)sizeof *records))
        return false;
    for (uint32_t i = 0; i < count; i++) {
        const struct record record = records[i];
        if (record.type == SECTION_OWNER_COMPOSITE_EXECUTABLE) {
            memset(name, 0, LONGEST_OWNER_NAME);
            return record.content.size < LONGEST_OWNER_NAME &&
                   read_at(&image, record.content.rva, name, record.content.size);
        }
    }
    return false;
}

bool ready_to_run_metadata(peek_function *peek, uint64_t base, bool is_flat, uint64_t *address,
                           uint32_t *size)
{
    struct image image = {.peek = peek, .base = base, .is_flat = is_flat};
    struct directory metadata;
    uint8_t last_byte;
    if (!open_image(&image) ||
        !read_at(&image, image.header.directories[DIRECTORY_CLI].rva + CLI_METADATA, &metadata,
                 sizeof metadata))
        return false;
    *size = metadata.size;
    return locate(&image, metadata, address) &&
           peek(*address + *size - 1, &last_byte, sizeof last_byte);
}
