/* Fuzzes the reader and evaluator of DWARF CFI. */
#include "fuzz.h"

enum { FRAME_SIZE = 64 };

/* Each input is tried as it is, and as the instructions of a well-formed FDE. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const uint8_t code[FRAME_SIZE];
    uint8_t framed[128] = {
        16,   0, 0, 0, 0,  0, 0, 0, 1,    'z',  'R',  0,    1,          0x78, 16, 1, 0x1b,
        0x0c, 7, 8,                                                                     /* CIE */
        104,  0, 0, 0, 24, 0, 0, 0, 0xe4, 0xff, 0xfe, 0xff, FRAME_SIZE, 0,    0,  0, 0, /* FDE */
    };
    const size_t used = 37;
    struct jitunwind_method method = {.code = code,
                                      .code_size = sizeof code,
                                      .format = JITUNWIND_EH_FRAME,
                                      .info = data,
                                      .info_size = size};
    enum jitunwind_arch arch = size % 2 ? JITUNWIND_ARCH_ARM64 : JITUNWIND_ARCH_X64;
    ask_rules(arch, method);
    memcpy(framed + used, data, size < sizeof framed - used ? size : sizeof framed - used);
    method.info = framed;
    method.info_size = sizeof framed;
    ask_rules(arch, method);
    return 0;
}
