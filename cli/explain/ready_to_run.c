/* See docs/design/coreclr/botr/readytorun-format.md in dotnet/runtime. */
#include "cli/explain/image.h"

#include "base/host.h"
#include "base/pe.h"
#include "cli/explain/metadata.h"

/* Offsets from the PE signature, in a section header, and in the ReadyToRun header. */
enum { PE_MACHINE = 4, PE_SECTION_COUNT = 6, PE_OPTIONAL_SIZE = 20, PE_OPTIONAL = 24 };
enum { PE_EXCEPTION_DIRECTORY = 160, PE_CLI_DIRECTORY = 248 };
enum { SECTION_RVA = 12, SECTION_FILE_SIZE = 16, SECTION_FILE_OFFSET = 20, SECTION_SIZE = 40 };
enum { HEADER_RECORD_COUNT = 12, HEADER_RECORDS = 16, RECORD_SIZE = 12 };

enum { MOST_SECTIONS = 96 };
enum { METHOD_DEF_ENTRY_POINTS = 103, XDATA_LENGTH_MASK = 0x3ffff, ARM64_INSTRUCTION_SIZE = 4 };

/* A NativeArray is a row of blocks, each a binary tree. */
enum { BLOCK_SIZE = 16, NODE_HAS_LEFT = 1, NODE_HAS_RIGHT = 2, NODE_FLAG_BITS = 2 };
enum { ENTRY_HAS_FIXUPS = 1, LONGEST_PACKED_NUMBER = 4 };

struct pe {
    struct span file;
    struct span header;
};

/* From an RVA to the end of its section. */
static struct span at_rva(const struct pe *pe, uint32_t rva)
{
    struct span section =
        span_from(pe->header, PE_OPTIONAL + span_u16(pe->header, PE_OPTIONAL_SIZE));
    for (unsigned i = 0; i < span_u16(pe->header, PE_SECTION_COUNT) && i < MOST_SECTIONS; i++) {
        uint32_t offset = rva - span_u32(section, SECTION_RVA);
        uint32_t size = span_u32(section, SECTION_FILE_SIZE);
        if (offset < size)
            return span_from(span_part(pe->file, span_u32(section, SECTION_FILE_OFFSET), size),
                             offset);
        section = span_from(section, SECTION_SIZE);
    }
    return (struct span){0};
}

/* What an RVA and a size, at an offset in some header, point to. */
static struct span directory(const struct pe *pe, struct span header, uint64_t offset)
{
    return span_part(at_rva(pe, span_u32(header, offset)), 0,
                     span_u32(header, offset + sizeof(uint32_t)));
}

static void add_functions(const struct pe *pe, struct image *image)
{
    struct span table = directory(pe, pe->header, PE_EXCEPTION_DIRECTORY);
    size_t entry_size = runtime_function_size(image->format == JITUNWIND_ARM64_XDATA);
    for (size_t at = 0; at + entry_size <= table.size; at += entry_size) {
        uint32_t begin = span_u32(table, at);
        uint32_t info_rva = span_u32(table, at + entry_size - sizeof(uint32_t));
        struct span info = at_rva(pe, info_rva);
        uint32_t size = image->arch == JITUNWIND_ARCH_ARM64
                            ? (span_u32(info, 0) & XDATA_LENGTH_MASK) * ARM64_INSTRUCTION_SIZE
                            : span_u32(table, at + sizeof(uint32_t)) - begin;
        const struct image_function function = {.address = begin,
                                                .code = span_part(at_rva(pe, begin), 0, size),
                                                .info = info,
                                                .info_address = info_rva};
        if (function.code.size == 0) /* later entries would get the wrong names */
            break;
        text_add_bytes(&image->functions, &function, sizeof function);
    }
}

/* The count of low one bits is the count of further bytes. */
static uint32_t take_number(struct span bytes, uint64_t *offset)
{
    unsigned size = 1 + (unsigned)__builtin_ctz(~(unsigned)span_number(bytes, *offset, 1));
    uint64_t at = *offset;
    *offset += size;
    return size > LONGEST_PACKED_NUMBER ? span_u32(bytes, at + 1)
                                        : (uint32_t)span_number(bytes, at, size) >> size;
}

static bool find_element(struct span array, uint32_t index, uint64_t *offset)
{
    uint64_t base = 0;
    uint32_t header = take_number(array, &base);
    size_t width = (size_t)1 << (header % (1U << NODE_FLAG_BITS));
    if (index >= header >> NODE_FLAG_BITS)
        return false;
    *offset = base + span_number(array, base + width * (index / BLOCK_SIZE), width);
    for (uint32_t bit = BLOCK_SIZE / 2; bit > 0; bit /= 2) {
        uint64_t node_offset = *offset;
        uint32_t node = take_number(array, offset);
        if (!(node & (index & bit ? NODE_HAS_RIGHT : NODE_HAS_LEFT)))
            return node == (index % BLOCK_SIZE) << NODE_FLAG_BITS; /* a leaf that names its index */
        if (index & bit)
            *offset = node_offset + (node >> NODE_FLAG_BITS);
    }
    return true;
}

static struct span find_record(const struct pe *pe, struct span header, uint32_t type)
{
    struct span record = span_from(header, HEADER_RECORDS);
    for (uint32_t i = 0; i < span_u32(header, HEADER_RECORD_COUNT) && record.size > 0; i++) {
        if (span_u32(record, 0) == type)
            return directory(pe, record, sizeof type);
        record = span_from(record, RECORD_SIZE);
    }
    return (struct span){0};
}

static void add_names(const struct pe *pe, struct image *image)
{
    struct span cli = directory(pe, pe->header, PE_CLI_DIRECTORY);
    struct span entry_points =
        find_record(pe, directory(pe, cli, CLI_MANAGED_NATIVE_HEADER), METHOD_DEF_ENTRY_POINTS);
    struct metadata metadata;
    metadata_open(directory(pe, cli, CLI_METADATA), &metadata);
    for (uint32_t row = 0; row < metadata.methods.count; row++) {
        uint64_t offset;
        if (!find_element(entry_points, row, &offset))
            continue;
        uint32_t entry = take_number(entry_points, &offset);
        uint32_t number = entry >> (entry & ENTRY_HAS_FIXUPS ? 2 : 1);
        if (number >= image_count(image) || image_function(image, number)->name)
            continue;
        image_function(image, number)->name = image->names.length;
        metadata_add_method_name(&metadata, row, &image->names);
        text_add_bytes(&image->names, "", 1);
    }
}

const char *image_read_ready_to_run(struct span file, struct image *image)
{
    const struct pe pe = {file, span_from(file, span_u32(file, DOS_PE_POINTER))};
    unsigned machine = span_u16(pe.header, PE_MACHINE) ^ (unsigned)MACHINE_LINUX_XOR;
    if (span_u32(pe.header, 0) != PE_SIGNATURE)
        return "its PE header is damaged or cut short";
    if (span_u16(pe.header, PE_OPTIONAL) != PE32_PLUS ||
        (machine != MACHINE_ARM64 && machine != MACHINE_AMD64))
        return "it has no ReadyToRun code for Linux on ARM64 or x86-64; publish it with "
               "-p:PublishReadyToRun=true";
    image->arch = machine == MACHINE_ARM64 ? JITUNWIND_ARCH_ARM64 : JITUNWIND_ARCH_X64;
    image->format = machine == MACHINE_ARM64 ? JITUNWIND_ARM64_XDATA : JITUNWIND_X64_UNWIND_INFO;
    add_functions(&pe, image);
    add_names(&pe, image);
    return NULL;
}
