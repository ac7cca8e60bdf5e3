/* Reads the functions of a ReadyToRun image. The PE exception table gives their code and unwind
 * data. The section MethodDefEntryPoints leads from each method in the metadata to its entry in
 * that table, which gives the names. The source is docs/design/coreclr/botr/readytorun-format.md in
 * dotnet/runtime. */
#include "cli/explain/image.h"

#include "base/assembly_tables.h"
#include "base/native_array.h"

enum { XDATA_LENGTH_MASK = 0x3ffff, ARM64_INSTRUCTION_SIZE = 4 };
enum { ENTRY_HAS_FIXUPS = 1, LONGEST_NAME = 1024 };

static void add_functions(const struct pe_image *pe, struct image *image)
{
    struct span table = pe_bytes(pe, pe->directories[PE_EXCEPTIONS]);
    size_t entry_size = runtime_function_size(image->format == JITUNWIND_ARM64_XDATA);
    for (size_t at = 0; at + entry_size <= table.size; at += entry_size) {
        uint32_t begin = span_u32(table, at);
        uint32_t info_rva = span_u32(table, at + entry_size - sizeof(uint32_t));
        struct span info = pe_bytes_from(pe, info_rva);
        uint32_t size = image->arch == JITUNWIND_ARCH_ARM64
                            ? (span_u32(info, 0) & XDATA_LENGTH_MASK) * ARM64_INSTRUCTION_SIZE
                            : span_u32(table, at + sizeof(uint32_t)) - begin;
        const struct image_function function = {.address = begin,
                                                .code =
                                                    pe_bytes(pe, (struct pe_range){begin, size}),
                                                .info = info,
                                                .info_address = info_rva};
        if (function.code.size == 0) /* Names are found by index, so no entry may be skipped */
            break;
        vector_add(&image->functions, function);
    }
}

/* A nested type appears without its enclosing type. */
static void add_method_name(const struct assembly_tables *assembly, uint32_t method,
                            struct text *name)
{
    struct type_name type = assembly_type_name(
        assembly, TABLE_TYPE_DEF << METADATA_TABLE_SHIFT | assembly_method_owner(assembly, method));
    text_format(name, "%.*s%s%.*s.%.*s", LONGEST_NAME, type.space, *type.space ? "!" : "",
                LONGEST_NAME, type.name, LONGEST_NAME, assembly_method_name(assembly, method));
}

static void add_names(const struct pe_image *pe, struct image *image)
{
    struct pe_range array;
    struct pe_range root;
    struct assembly_tables assembly;
    if (!pe_find_ready_to_run(pe, READYTORUN_METHOD_DEF_ENTRY_POINTS, &array) ||
        !pe_find_metadata(pe, &root) || !assembly_open(pe_bytes(pe, root), &assembly))
        return;
    for (uint32_t row = 0; row < assembly.tables[TABLE_METHOD_DEF].count; row++) {
        uint32_t element;
        if (!native_array_find(pe, array.rva, row, &element))
            continue;
        uint32_t entry = native_array_take_number(pe, &element);
        uint32_t number = entry >> (entry & ENTRY_HAS_FIXUPS ? 2 : 1);
        if (number >= image->functions.count || image->functions.items[number].name)
            continue;
        image->functions.items[number].name = image->names.length;
        add_method_name(&assembly, row + 1, &image->names);
        text_add_bytes(&image->names, "", 1);
    }
}

const char *image_read_ready_to_run(struct span file, struct image *image)
{
    struct pe_image pe;
    if (!pe_open_file(&pe, file))
        return "its PE header is damaged or cut short";
    unsigned machine = pe.machine ^ (unsigned)MACHINE_LINUX_XOR;
    if (pe.magic != PE32_PLUS || (machine != MACHINE_ARM64 && machine != MACHINE_AMD64))
        return "it has no ReadyToRun code for Linux on ARM64 or x86-64; publish it with "
               "-p:PublishReadyToRun=true";
    image->arch = machine == MACHINE_ARM64 ? JITUNWIND_ARCH_ARM64 : JITUNWIND_ARCH_X64;
    image->format = machine == MACHINE_ARM64 ? JITUNWIND_ARM64_XDATA : JITUNWIND_X64_UNWIND_INFO;
    add_functions(&pe, image);
    add_names(&pe, image);
    return NULL;
}
