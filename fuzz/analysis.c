/* Fuzzes the search for a rule in machine code. */
#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    ask_rules(size % 2 ? JITUNWIND_ARCH_X64 : JITUNWIND_ARCH_ARM64,
              (struct jitunwind_method){.code = data, .code_size = size});
    return 0;
}
