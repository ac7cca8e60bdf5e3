/* Fuzzes the readers of the runtime's tables of entry points, its stubs and its map of code. The
 * input stands for memory. */
#include "fuzz.h"

#include "agent/runtimes/clr/work/entry_points.h"
#include "agent/runtimes/clr/work/machine_code.h"
#include "agent/runtimes/clr/work/stub_blocks.h"

/* Offsets in a library that starts with strings. Its variables start with g_dacTable. */
enum { CODE = 0x200, TABLES = 0x400, VARIABLES = 0x1400, END = 0x2000 };

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    enum jitunwind_arch arch = size % 2 ? JITUNWIND_ARCH_ARM64 : JITUNWIND_ARCH_X64;
    const struct library_layout library = {{INFO_ADDRESS, INFO_ADDRESS + END},
                                           {INFO_ADDRESS + CODE, INFO_ADDRESS + TABLES},
                                           {INFO_ADDRESS + TABLES, INFO_ADDRESS + VARIABLES}};
    struct entry_points points = {0};
    char name[LONGEST_ENTRY_NAME];
    peeked = data;
    peeked_size = size;
    entry_points_add_calls(&points, peek_input, &library);
    for (size_t i = 0; i < points.count; i++)
        require(range_holds(library.code, points.items[i].address));
    entry_points_add_helpers(&points, peek_input, &library, &library, library.tables.end);
    entry_points_add_string_allocator(&points, peek_input, &library, library.tables.end);
    for (size_t i = 0; i < points.count; i++)
        require(!entry_points_read_name(peek_input, points.items[i].name, name) ||
                strlen(name) < sizeof name);
    vector_free(&points);

    machine_code_stub_kind(peek_input, arch, library.code.start);
    stub_blocks_kind(peek_input, size & 2 ? 10 : 11, INFO_ADDRESS, library.code.start);

    struct function_code function = {.start = CODE_ADDRESS};
    function.size = size < sizeof function.bytes ? size : sizeof function.bytes;
    memcpy(function.bytes, data, function.size);
    machine_code_saves_arguments(arch, &function);
    for (size_t offset = 0; offset < function.size; offset++)
        machine_code_jump_target(arch, &function, offset);
    return 0;
}
