/* Fuzzes the reader of the runtime's debug information. */
#include "fuzz.h"

#include "agent/runtimes/clr/source/debug_info.h"

/* The input is a version, an offset in the code, and then the data. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    enum { METHOD = 8, PADDING = 64 };
    struct debug_format format;
    struct il_stack stack = {1, {{METHOD, IL_UNKNOWN}}};
    if (size < 2 || (!debug_format_of_jit(data[0], size % 2, &format) &&
                     !debug_format_of_image(data[0], &format)))
        return 0;
    uint8_t *memory = calloc(1, size + PADDING);
    peeked = memcpy(memory, data + 2, size - 2);
    peeked_size = size + PADDING;
    debug_info_find(peek_input, INFO_ADDRESS, &format, data[1], &stack);
    require(stack.depth >= 1 && stack.depth <= DEEPEST_INLINING &&
            stack.frames[0].function == METHOD);
    free(memory);
    return 0;
}
