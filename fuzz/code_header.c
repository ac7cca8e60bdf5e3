/* Fuzzes the readers of the JIT's code header and unwind data. The input stands for memory. */
#include "fuzz.h"

#include "agent/runtimes/clr/code_header.h"
#include "agent/runtimes/clr/xdata.h"

static bool take(void *argument, struct jitunwind_method *part)
{
    const struct compiled *method = argument;
    require((uintptr_t)part->code - method->start + part->code_size <= method->size);
    return true;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct compiled method = {.start = INFO_ADDRESS + 8, .size = 64};
    const struct code_view view = {.peek = peek_input};
    struct text info = {0};
    peeked = data;
    peeked_size = size;
    code_header_parts(size % 2 ? JITUNWIND_ARM64_XDATA : JITUNWIND_X64_UNWIND_INFO, &view, &method,
                      take, &method);
    xdata_copy(&view, INFO_ADDRESS, size & 2 ? method.start : 0, &info, &info);
    text_free(&info);
    return 0;
}
