/* The return addresses lie on the stack in the order of the walk. Earlier calls have left copies of
 * them, so a search finds only the lowest place where each can be. The dispatcher's is confirmed by
 * the chain of frame records above it, which later calls would have overwritten in a stale copy. */
#include "agent/runtimes/clr/async/frame.h"

#include "agent/runtimes/clr/addresses.h"
#include "base/host.h"

enum { FARTHEST_SEARCH = 64 << 10, LARGEST_FRAMES = 8 << 10, CONFIRMING_RECORDS = 8 };
enum { MOST_WITHOUT_RECORDS = 3 };

/* On ARM64, a saved return address may have a signature in its top bits. */
static bool holds(struct reader *reader, uint64_t slot, uint64_t pc)
{
    return reader_stack_word(reader, slot) % (UINT64_C(1) << ADDRESS_BITS) == pc;
}

/* Returns the first slot that holds pc, or one that is not below the end. */
static uint64_t seek(struct reader *reader, uint64_t slot, uint64_t end, uint64_t pc)
{
    while (slot < end && !holds(reader, slot, pc))
        slot += WORD;
    return slot;
}

/* Follows the records from one that returns to this frame. A small method may have no record. On
 * x64, the record of a method that was replaced on the stack has no return address. */
static bool records_match(struct reader *reader, const struct sample *sample, uint64_t record,
                          uint32_t frame)
{
    bool has_missed = false;
    for (int i = 0;
         i < CONFIRMING_RECORDS && sample->frame_flags[frame] & JITUNWIND_FRAME_REGISTERED; i++) {
        uint64_t outer = reader_stack_word(reader, record);
        if (++frame == sample->depth)
            break;
        if (outer <= record)
            return false;
        record = outer;
        uint32_t match = frame;
        uint32_t end = frame + MOST_WITHOUT_RECORDS < sample->depth
                           ? frame + MOST_WITHOUT_RECORDS + 1
                           : sample->depth;
        while (match < end && !holds(reader, record + WORD, sample->pcs[match]))
            match++;
        if (match == end && (has_missed || HOST_IS_ARM64))
            return false;
        has_missed = match == end;
        frame = has_missed ? frame : match;
    }
    return true;
}

bool frame_find(struct reader *reader, const struct sample *sample, uint64_t sp, uint32_t callee,
                uint32_t dispatcher, struct frame_span *span)
{
    uint64_t slot = sp;
    uint64_t end = sp + FARTHEST_SEARCH;
    span->low = sp;
    /* The first return address may still be in a register. */
    for (uint32_t i = 2; i <= dispatcher; i++) {
        if (frame_has_plain_return(sample, i))
            slot = seek(reader, slot, end, sample->pcs[i]);
        if (i == callee)
            span->low = slot;
    }
    do
        slot = seek(reader, slot + WORD, end, sample->pcs[dispatcher + 1]);
    while (slot < end && !records_match(reader, sample, slot - WORD, dispatcher + 1));
    if (slot >= end)
        return false;
    span->record = slot - WORD;
    span->high = span->record;
    /* An exception's saved contexts have copies of return addresses far below their frames. */
    if (span->record - span->low > LARGEST_FRAMES)
        span->low = span->record - LARGEST_FRAMES;
    /* On x64 the registers that the dispatcher saved lie below its record, and are left out. */
    while (!HOST_IS_ARM64 && span->high > span->low &&
           !holds(reader, span->high, sample->pcs[dispatcher]))
        span->high -= WORD;
    return true;
}
