/* Fuzzes the reader of x64 UNWIND_INFO. */
#include "fuzz.h"

/* Epilogs are read from the code, so that is the input too. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    ask_rules(JITUNWIND_ARCH_X64, (struct jitunwind_method){.code = data,
                                                            .code_size = size,
                                                            .format = JITUNWIND_X64_UNWIND_INFO,
                                                            .info = data,
                                                            .info_size = size});
    return 0;
}
