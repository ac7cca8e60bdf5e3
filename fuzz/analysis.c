/* Fuzzes the search for a rule in machine code, with and without a declared convention. */
#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    enum { X20 = 20 };
    enum jitunwind_arch arch = size % 2 ? JITUNWIND_ARCH_X64 : JITUNWIND_ARCH_ARM64;
    struct jitunwind_method method = {.code = data, .code_size = size};
    if (size % 3 == 1)
        method.format = JITUNWIND_FRAME_POINTERS;
    else if (size % 6 == 2)
        method.flags = JITUNWIND_CODE_STACK_REGISTER(X20);
    ask_rules(arch, method);
    return 0;
}
