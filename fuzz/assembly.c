/* Fuzzes what is read from an assembly for its frames: the metadata tables, signatures and IL, the
 * debug directory with its embedded PDB, and the way to a ReadyToRun method's debug information. */
#include "fuzz.h"

#include "agent/runtimes/clr/ready_to_run.h"
#include "agent/runtimes/clr/source/debug_directory.h"
#include "agent/runtimes/clr/source/il_calls.h"
#include "agent/runtimes/clr/source/overloads.h"

enum { MOST_METHODS = 64, LARGEST_PDB = 1 << 20 };

static struct pe_image image;

/* Reads the file as if a loader had mapped it. */
static bool peek_mapped(uint64_t address, void *buffer, size_t size)
{
    const struct pe_range range = {(uint32_t)(address - INFO_ADDRESS), (uint32_t)size};
    return pe_read(&image, range, buffer) || peek_input(address, buffer, size);
}

static void read_names(void)
{
    struct pe_range metadata;
    struct assembly_tables assembly;
    if (!pe_find_metadata(&image, &metadata) ||
        !assembly_open(pe_bytes(&image, metadata), &assembly))
        return;
    for (uint32_t method = 0; method < MOST_METHODS; method++) {
        struct text name = {0};
        uint32_t type =
            assembly_enclosing_type(&assembly, assembly_method_owner(&assembly, method));
        text_add(&name, assembly_type_name(&assembly, type).name);
        overloads_add_parameters(&name, &assembly, method);
        text_free(&name);
        size_t body = peeked_size / MOST_METHODS * method;
        il_calls_find((struct span){peeked + body, peeked_size - body}, &assembly,
                      (struct il_callee){"Run", 0});
    }
}

static void read_debug_directory(void)
{
    struct pdb_reference reference;
    if (!debug_directory_read(&image, &reference))
        return;
    require(strlen(reference.file_name) <= NAME_MAX && !strchr(reference.file_name, '/'));
    uint8_t *pdb = reference.embedded_size <= LARGEST_PDB ? malloc(reference.embedded_size) : NULL;
    if (pdb)
        debug_directory_unpack(&image, &reference, pdb);
    free(pdb);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    unsigned version;
    peeked = data;
    peeked_size = size;
    if (!pe_open_file(&image, (struct span){data, size}))
        return 0;
    read_names();
    read_debug_directory();
    struct span functions = pe_bytes(&image, image.directories[PE_EXCEPTIONS]);
    for (size_t i = 0; i < MOST_METHODS; i++)
        ready_to_run_debug_info(peek_mapped, INFO_ADDRESS,
                                INFO_ADDRESS +
                                    (uint64_t)span_u32(functions, i * runtime_function_size(true)),
                                true, &version);
    return 0;
}
