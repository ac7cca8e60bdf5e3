/* The design that Datadog and Pyroscope describe for ARM64, written from that description and not
 * from their code: stock libunwind up to the first managed frame, then frame pointers. jitunwind's
 * registry stands in for their cache of managed ranges. */
#include "frame_pointers.h"
#include "libunwind_walks.h"

#include <jitunwind.h>

#ifdef __aarch64__
#define FRAME_POINTER UNW_AARCH64_X29
#else
#define FRAME_POINTER UNW_X86_64_RBP
#endif

static uintptr_t top;

static void prepare(uintptr_t stack_top)
{
    top = stack_top;
}

static bool is_managed(void *pc)
{
    return jitunwind_lookup(pc, NULL, NULL, 0) == 0;
}

static int walk(ucontext_t *context, void **pcs, int max)
{
    unw_cursor_t cursor;
    unw_context_t here;
    unw_word_t fp = 0;
    unw_word_t sp = 0;
    int depth = step_until(context, pcs, max, &cursor, &here, is_managed);
    if (!is_managed(pcs[depth - 1]))
        return depth;
    unw_get_reg(&cursor, FRAME_POINTER, &fp);
    unw_get_reg(&cursor, UNW_REG_SP, &sp);
    return depth + follow_frame_records(fp, sp, top, pcs + depth, max - depth);
}

const struct unwinder unwinder = {"hybrid (from its description)", prepare, walk, NULL, true};
