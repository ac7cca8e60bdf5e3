/* Fuzzes the reader of jitdump files. */
#include "perf_files.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    read_in_two_parts(JITUNWIND_FILE_JITDUMP, data, size);
    return 0;
}
