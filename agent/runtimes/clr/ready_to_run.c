#include "agent/runtimes/clr/ready_to_run.h"

#include "base/pe.h"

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
