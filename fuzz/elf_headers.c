/* Fuzzes the readers of an ELF object's headers and notes. */
#include "fuzz.h"

#include "base/build_id.h"
#include "formats/eh_frame.h"
#include "registry/module.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct reader reader = reader_over_bytes(data, INFO_ADDRESS, size, &BUDGET_UNLIMITED);
    struct elf_module module;
    char build_id[2 * LONGEST_BUILD_ID + 1];
    if (module_parse(&reader, INFO_ADDRESS, INFO_ADDRESS, UINT16_MAX, INFO_ADDRESS, &module))
        require(range_holds(module.code, INFO_ADDRESS));
    eh_frame_hdr_search(&reader, INFO_ADDRESS, INFO_ADDRESS);
    build_id_from_notes(data, size, build_id);
    return 0;
}
