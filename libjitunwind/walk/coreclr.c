#include "walk/coreclr.h"

enum { MAX_STUB_ARGUMENTS = 2 };

int coreclr_skip_stub_arguments(struct cursor *cursor)
{
    int result = JITUNWIND_END_BAD_RETURN;
    for (int i = 0; i < MAX_STUB_ARGUMENTS && result == JITUNWIND_END_BAD_RETURN; i++) {
        cursor->return_slot += WORD_SIZE;
        cursor->value[HOST_SP] += WORD_SIZE;
        if (!cursor_read_word(cursor, cursor->return_slot, &cursor->pc))
            return JITUNWIND_END_BAD_STACK;
        result = cursor_locate_requiring(cursor, SITE_FOLLOWS_CALL);
    }
    return result;
}

int coreclr_find_faulting_frame(struct cursor *cursor, uint8_t callee_source, bool callee_was_exact)
{
    if (callee_source != JITUNWIND_SOURCE_EH_FRAME || callee_was_exact)
        return JITUNWIND_END_BAD_RETURN;
    cursor->flags |= JITUNWIND_FRAME_EXACT_PC;
    return cursor_locate_requiring(cursor, SITE_REGISTERED);
}
