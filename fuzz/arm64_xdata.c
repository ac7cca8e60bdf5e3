/* Fuzzes the reader of ARM64 .xdata. */
#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const uint32_t code[UINT8_MAX];
    if (size > 0) /* the first byte is the low end of the length */
        ask_rules(JITUNWIND_ARCH_ARM64,
                  (struct jitunwind_method){.code = code,
                                            .code_size = data[0] * sizeof *code,
                                            .format = JITUNWIND_ARM64_XDATA,
                                            .info = data,
                                            .info_size = size});
    return 0;
}
