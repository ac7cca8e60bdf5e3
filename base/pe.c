#include "base/pe.h"

enum { PE_SIGNATURE = 0x4550, READYTORUN_SIGNATURE = 0x525452, MOST_READYTORUN_SECTIONS = 64 };
/* Offsets in the DOS header, in the two forms of the optional header, and in the CLI header. */
enum { DOS_PE_POINTER = 0x3c };
enum { PE32_DIRECTORIES = 96, PE32_PLUS_DIRECTORIES = 112 };
enum { CLI_METADATA = 8, CLI_MANAGED_NATIVE_HEADER = 64 };
enum { EXPORT_ADDRESS_TABLE = 28 }; /* an offset in the export directory */

/* The signature, IMAGE_FILE_HEADER, and room for the larger form of the optional header. */
struct pe_header {
    uint32_t signature;
    uint16_t machine;
    uint16_t section_count;
    uint32_t unused[3];
    uint16_t optional_size;
    uint16_t characteristics;
    uint8_t optional[PE32_PLUS_DIRECTORIES + PE_DIRECTORY_COUNT * sizeof(struct pe_range)];
};

/* READYTORUN_HEADER. Its sections follow it. */
struct ready_to_run_header {
    uint32_t signature;
    uint16_t major_version;
    uint16_t minor_version;
    uint32_t flags;
    uint32_t section_count;
};

struct ready_to_run_section {
    uint32_t type;
    struct pe_range content;
};

static bool copy(const struct pe_image *image, uint64_t address, void *buffer, size_t size)
{
    if (image->peek)
        return image->peek(address, buffer, size);
    struct span part = span_part(image->file, address, size);
    if (part.size > 0)
        memcpy(buffer, part.bytes, size);
    return part.size == size;
}

static bool read_headers(struct pe_image *image)
{
    uint32_t offset = 0;
    struct pe_header header = {0};
    if (!copy(image, image->base + DOS_PE_POINTER, &offset, sizeof offset) ||
        !copy(image, image->base + offset, &header, sizeof header))
        return false;
    image->machine = header.machine;
    image->section_count = header.section_count;
    memcpy(&image->magic, header.optional, sizeof image->magic);
    memcpy(image->directories,
           header.optional + (image->magic == PE32 ? PE32_DIRECTORIES : PE32_PLUS_DIRECTORIES),
           sizeof image->directories);
    uint64_t sections =
        image->base + offset + offsetof(struct pe_header, optional) + header.optional_size;
    return header.signature == PE_SIGNATURE &&
           (image->magic == PE32 || image->magic == PE32_PLUS) &&
           header.section_count <= PE_MOST_SECTIONS &&
           copy(image, sections, image->sections, header.section_count * sizeof *image->sections);
}

bool pe_open_memory(struct pe_image *image, peek_function *peek, uint64_t base, bool is_flat)
{
    *image = (struct pe_image){.peek = peek, .base = base, .is_flat = is_flat};
    return read_headers(image);
}

bool pe_open_file(struct pe_image *image, struct span file)
{
    *image = (struct pe_image){.file = file, .is_flat = true};
    return read_headers(image);
}

const struct pe_section *pe_find_section(const struct pe_image *image, struct pe_range range)
{
    for (size_t i = 0; i < image->section_count; i++) {
        const struct pe_section *section = &image->sections[i];
        if (range.rva >= section->rva &&
            (uint64_t)range.rva + range.size <= (uint64_t)section->rva + section->size)
            return section;
    }
    return NULL;
}

bool pe_locate(const struct pe_image *image, struct pe_range range, uint64_t *address)
{
    const struct pe_section *section = pe_find_section(image, range);
    if (section)
        *address = image->base + (image->is_flat ? section->file_offset : section->rva) +
                   (range.rva - section->rva);
    return section != NULL;
}

bool pe_read(const struct pe_image *image, struct pe_range range, void *buffer)
{
    uint64_t address;
    return pe_locate(image, range, &address) && copy(image, address, buffer, range.size);
}

struct span pe_bytes_from(const struct pe_image *image, uint32_t rva)
{
    const struct pe_section *section = pe_find_section(image, (struct pe_range){rva, 1});
    if (!section)
        return (struct span){0};
    return span_from(span_part(image->file, section->file_offset, section->file_size),
                     rva - section->rva);
}

static bool read_cli_field(const struct pe_image *image, uint32_t offset, struct pe_range *field)
{
    uint32_t header = image->directories[PE_CLI_HEADER].rva;
    return pe_read(image, (struct pe_range){header + offset, sizeof *field}, field);
}

bool pe_find_metadata(const struct pe_image *image, struct pe_range *metadata)
{
    return read_cli_field(image, CLI_METADATA, metadata);
}

/* A composite image has no CLI header. Its ReadyToRun header is its only export. */
static bool find_ready_to_run_header(const struct pe_image *image, struct pe_range *native)
{
    struct pe_range exports = image->directories[PE_EXPORTS];
    uint32_t table = 0;
    if (exports.size == 0)
        return read_cli_field(image, CLI_MANAGED_NATIVE_HEADER, native);
    return pe_read(image, (struct pe_range){exports.rva + EXPORT_ADDRESS_TABLE, sizeof table},
                   &table) &&
           pe_read(image, (struct pe_range){table, sizeof native->rva}, &native->rva);
}

static bool read_ready_to_run_header(const struct pe_image *image, struct pe_range *native,
                                     struct ready_to_run_header *header)
{
    return find_ready_to_run_header(image, native) &&
           pe_read(image, (struct pe_range){native->rva, sizeof *header}, header) &&
           header->signature == READYTORUN_SIGNATURE;
}

unsigned pe_ready_to_run_version(const struct pe_image *image)
{
    struct pe_range native = {0};
    struct ready_to_run_header header = {0};
    return read_ready_to_run_header(image, &native, &header) ? header.major_version : 0;
}

bool pe_find_ready_to_run(const struct pe_image *image, uint32_t type, struct pe_range *content)
{
    struct pe_range native = {0};
    struct ready_to_run_header header = {0};
    struct ready_to_run_section sections[MOST_READYTORUN_SECTIONS] = {0};
    if (!read_ready_to_run_header(image, &native, &header))
        return false;
    uint32_t count = header.section_count < MOST_READYTORUN_SECTIONS ? header.section_count
                                                                     : MOST_READYTORUN_SECTIONS;
    const struct pe_range table = {native.rva + (uint32_t)sizeof header,
                                   count * (uint32_t)sizeof *sections};
    if (!pe_read(image, table, sections))
        return false;
    for (uint32_t i = 0; i < count; i++) {
        if (sections[i].type == type) {
            *content = sections[i].content;
            return true;
        }
    }
    return false;
}
