/* The two ways to walk a stack with libunwind. The stock and the patched contestants share this
 * code, and differ in which build of libunwind they link. */
#pragma once

#define UNW_LOCAL_ONLY
#include "unwinder.h"

#include <libunwind.h>
#include <stddef.h>

static inline int walk_by_backtrace(ucontext_t *context, void **pcs, int max)
{
    if (!context)
        return unw_backtrace(pcs, max);
    return unw_backtrace2(pcs, max, (unw_context_t *)context, UNW_INIT_SIGNAL_FRAME);
}

/* Steps until the stack ends, or until `stop` returns true for a frame's address. The cursor is
 * left at that frame. */
static inline __attribute__((always_inline)) int step_until(ucontext_t *context, void **pcs,
                                                            int max, unw_cursor_t *cursor,
                                                            unw_context_t *here,
                                                            bool (*stop)(void *pc))
{
    int depth = 0;
    if (context) {
        unw_init_local2(cursor, (unw_context_t *)context, UNW_INIT_SIGNAL_FRAME);
    } else {
        unw_getcontext(here);
        unw_init_local(cursor, here);
    }
    do
        unw_get_reg(cursor, UNW_REG_IP, (unw_word_t *)&pcs[depth++]);
    while (depth < max && !(stop && stop(pcs[depth - 1])) && unw_step(cursor) > 0);
    return depth;
}

static inline int walk_by_step(ucontext_t *context, void **pcs, int max)
{
    unw_cursor_t cursor;
    unw_context_t here;
    return step_until(context, pcs, max, &cursor, &here, NULL);
}
