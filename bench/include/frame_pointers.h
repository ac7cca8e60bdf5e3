/* A frame-pointer unwinder, which follows the chain of frame records. The benchmark and the tests
 * compare jitunwind with it. */
#pragma once

#include "machine.h"

/* The walk reads only between the stack pointer and the top of the stack, so it cannot fault. */
static inline int follow_frame_records(uintptr_t fp, uintptr_t sp, uintptr_t top, void **pcs,
                                       int max)
{
    int depth = 0;
    while (depth < max && fp >= sp && fp <= top && fp % sizeof fp == 0) {
        const uintptr_t *record = (const uintptr_t *)fp;
        if (record[1] == 0)
            break;
        pcs[depth++] = (void *)strip_signature(record[1]);
        sp = fp + 2 * sizeof fp;
        fp = record[0];
    }
    return depth;
}

static inline int frame_pointer_walk(const ucontext_t *context, uintptr_t top, void **pcs, int max)
{
    pcs[0] = (void *)CONTEXT_PC(context);
    return 1 + follow_frame_records((uintptr_t)CONTEXT_FP(context), (uintptr_t)CONTEXT_SP(context),
                                    top, pcs + 1, max - 1);
}
