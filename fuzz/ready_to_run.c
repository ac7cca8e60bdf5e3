/* Fuzzes the readers of ReadyToRun images in memory, and so base/pe.c. */
#include "fuzz.h"

#include "agent/runtimes/clr/ready_to_run.h"

/* The input is XORed into an image whose PE header is valid up to its data directories. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    enum { PE = 0x40, DIRECTORIES = PE + 136 };
    uint8_t image[1024] = {[0x3c] = PE,     [PE] = 'P',       'E', 0, 0, 0x1d, 0xfd, 2,
                           [PE + 20] = 240, [PE + 24] = 0x0b, 0x02};
    struct jitunwind_table table = {.format = JITUNWIND_X64_UNWIND_INFO};
    char owner[LONGEST_OWNER_NAME];
    for (size_t i = 0; i < size && i < sizeof image; i++)
        image[(DIRECTORIES + i) % sizeof image] ^= data[i];
    peeked = image;
    peeked_size = sizeof image;
    if (ready_to_run_table(peek_input, INFO_ADDRESS, &table))
        require((uintptr_t)table.code + table.code_size <= INFO_ADDRESS + sizeof image &&
                (uintptr_t)table.entries + 12 * table.entry_count <= INFO_ADDRESS + sizeof image);
    if (ready_to_run_owner(peek_input, INFO_ADDRESS, size % 2, owner))
        require(strlen(owner) < sizeof owner);
    uint64_t address;
    uint32_t length;
    if (ready_to_run_metadata(peek_input, INFO_ADDRESS, size % 2, &address, &length))
        require(address + length <= INFO_ADDRESS + sizeof image);
    return 0;
}
