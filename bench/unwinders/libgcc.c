/* The contestant that calls libgcc's _Unwind_Backtrace. */
#include "machine.h"
#include "unwinder.h"

#include <unwind.h>

struct trace {
    uintptr_t first; /* frames are skipped until this one, unless it is 0 */
    void **pcs;
    int depth;
    int max;
};

static _Unwind_Reason_Code keep(struct _Unwind_Context *frame, void *argument)
{
    struct trace *trace = argument;
    int was_interrupted;
    uintptr_t pc = _Unwind_GetIPInfo(frame, &was_interrupted);
    if (was_interrupted && pc == trace->first)
        trace->first = 0;
    if (!trace->first && pc)
        trace->pcs[trace->depth++] = (void *)pc;
    return trace->depth < trace->max ? _URC_NO_REASON : _URC_END_OF_STACK;
}

/* libgcc cannot start from a context. It therefore walks from here through the signal frame, and
 * the frames before the interrupted one are skipped. */
static int walk(ucontext_t *context, void **pcs, int max)
{
    struct trace trace = {context ? (uintptr_t)CONTEXT_PC(context) : 0, pcs, 0, max};
    _Unwind_Backtrace(keep, &trace);
    return trace.depth;
}

const struct unwinder unwinder = {"libgcc _Unwind_Backtrace", 0, walk, 0, false};
