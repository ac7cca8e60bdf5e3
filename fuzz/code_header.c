#include "fuzz.h"

#include "clr/code_header.h"
#include "clr/xdata.h"

static bool take(void *argument, struct jitunwind_method *part)
{
    const struct method_event *event = argument;
    require((uintptr_t)part->code - event->start + part->code_size <= event->size);
    return true;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct method_event event = {.start = INFO_ADDRESS + 8, .size = 64, .is_osr = size & 2};
    struct text info = {0};
    memory = data;
    memory_size = size;
    code_header_parts(size % 2 ? JITUNWIND_ARM64_XDATA : JITUNWIND_X64_UNWIND_INFO, peek_input,
                      &event, take, &event);
    xdata_copy(peek_input, INFO_ADDRESS, event.is_osr, &info);
    text_free(&info);
    return 0;
}
