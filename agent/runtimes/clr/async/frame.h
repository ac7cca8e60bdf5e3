/* Finding where on the stack a dispatcher's callees have their frames, in a signal handler. A walk
 * gives only addresses of code, and one that also gave stack pointers would need a larger cache. */
#pragma once

#include "agent/runtimes/clr/async/reader.h"
#include "agent/session/sample.h"

struct frame_span {
    uint64_t low; /* the words from low to high include all of the callee's locals */
    uint64_t high;
    uint64_t record; /* the dispatcher's frame record, at a fixed distance from each of them */
};

/* Whether a frame is in managed code, and its address is on the stack as a return address. */
static inline bool frame_has_plain_return(const struct sample *sample, uint32_t index)
{
    return (sample->frame_flags[index] & ~JITUNWIND_FRAME_GUESSED) == JITUNWIND_FRAME_REGISTERED;
}

/* The two indexes are those of frames in the sample. Returns false if the stack does not match. */
bool frame_find(struct reader *reader, const struct sample *sample, uint64_t sp, uint32_t callee,
                uint32_t dispatcher, struct frame_span *span);
