#include "agent/runtimes/clr/ready_to_run.h"

#include "base/native_array.h"

static bool is_readable(peek_function *peek, uint64_t address)
{
    uint8_t byte;
    return peek(address, &byte, sizeof byte);
}

bool ready_to_run_table(peek_function *peek, uint64_t base, struct jitunwind_table *table)
{
    struct pe_image image;
    bool is_arm64 = table->format == JITUNWIND_ARM64_XDATA;
    if (!pe_open_memory(&image, peek, base, false) ||
        image.machine != ((is_arm64 ? MACHINE_ARM64 : MACHINE_AMD64) ^ MACHINE_LINUX_XOR))
        return false;
    struct pe_range functions = image.directories[PE_EXCEPTIONS];
    uint32_t first_rva;
    if (functions.size == 0 || !pe_find_section(&image, functions) ||
        !is_readable(peek, base + functions.rva + functions.size - 1) ||
        !pe_read(&image, (struct pe_range){functions.rva, sizeof first_rva}, &first_rva))
        return false;
    /* The table covers only the section that holds the code, since the gaps between sections may be
     * unmapped. */
    const struct pe_section *code = pe_find_section(&image, (struct pe_range){first_rva, 1});
    if (!code || !(code->characteristics & PE_SECTION_EXECUTE) ||
        !is_readable(peek, base + code->rva + code->size - 1))
        return false;
    table->code = (const void *)(uintptr_t)(base + code->rva);
    table->code_size = code->size;
    table->entries = (const void *)(uintptr_t)(base + functions.rva);
    table->entry_count = functions.size / runtime_function_size(is_arm64);
    table->base = base;
    return true;
}

/* A composite image exports its ReadyToRun header. No other image exports anything. */
bool ready_to_run_is_composite(peek_function *peek, uint64_t base)
{
    struct pe_image image;
    return pe_open_memory(&image, peek, base, false) && image.directories[PE_EXPORTS].size > 0;
}

bool ready_to_run_owner(peek_function *peek, uint64_t base, bool is_flat,
                        char name[LONGEST_OWNER_NAME])
{
    struct pe_image image;
    struct pe_range owner;
    memset(name, 0, LONGEST_OWNER_NAME);
    return pe_open_memory(&image, peek, base, is_flat) &&
           pe_find_ready_to_run(&image, READYTORUN_OWNER_COMPOSITE_EXECUTABLE, &owner) &&
           owner.size < LONGEST_OWNER_NAME && pe_read(&image, owner, name);
}

bool ready_to_run_metadata(peek_function *peek, uint64_t base, bool is_flat, uint64_t *address,
                           uint32_t *size)
{
    struct pe_image image;
    struct pe_range metadata;
    if (!pe_open_memory(&image, peek, base, is_flat) || !pe_find_metadata(&image, &metadata))
        return false;
    *size = metadata.size;
    return pe_locate(&image, metadata, address) && is_readable(peek, *address + *size - 1);
}

/* Finds the entry in the sorted table of runtime functions that begins at an RVA. */
static bool find_function(const struct pe_image *image, uint32_t rva, bool is_arm64,
                          uint32_t *index)
{
    const struct pe_range table = image->directories[PE_EXCEPTIONS];
    const uint32_t entry_size = (uint32_t)runtime_function_size(is_arm64);
    for (uint32_t low = 0, high = table.size / entry_size, begin; low < high;) {
        *index = low + (high - low) / 2;
        if (!pe_read(image, (struct pe_range){table.rva + *index * entry_size, sizeof begin},
                     &begin))
            return false;
        if (begin == rva)
            return true;
        if (begin < rva)
            low = *index + 1;
        else
            high = *index;
    }
    return false;
}

/* Where methods are split into hot and cold parts, an address does not give the offset in its
 * method. The compiler does that only on request. */
uint64_t ready_to_run_debug_info(peek_function *peek, uint64_t base, uint64_t method_start,
                                 bool is_arm64, unsigned *version)
{
    struct pe_image image;
    struct pe_range array;
    struct pe_range cold_parts;
    uint32_t index;
    uint32_t element;
    if (!pe_open_memory(&image, peek, base, false) ||
        !pe_find_ready_to_run(&image, READYTORUN_DEBUG_INFO, &array) ||
        (pe_find_ready_to_run(&image, READYTORUN_HOT_COLD_MAP, &cold_parts) &&
         cold_parts.size > 0) ||
        !find_function(&image, (uint32_t)(method_start - base), is_arm64, &index) ||
        !native_array_find(&image, array.rva, index, &element))
        return 0;
    *version = pe_ready_to_run_version(&image);
    /* The data follows a 0. Any other number is the distance back to an identical method's data. */
    uint32_t after = element;
    uint32_t distance = native_array_take_number(&image, &after);
    return base + (distance ? element - distance : after);
}
