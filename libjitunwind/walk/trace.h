/* Steps by compact rules, which track only PC, SP and FP. */
#pragma once

#include "os/stack.h"
#include "walk/compact.h"

#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#define ALWAYS_INLINE inline __attribute__((always_inline))

struct trace {
    uint64_t pc; /* the next to store, once it is known to be a return address */
    uint64_t sp;
    uint64_t fp;
    void **next;
    void **end;
};

static ALWAYS_INLINE uint64_t last_record_in(struct stack_bounds bounds)
{
    return bounds.high - (uint64_t)2 * WORD_SIZE;
}

/* SP is on the thread's stack and only rises, so the top is the one bound to check.
 * These return false, and change nothing, for another kind of rule or one that leaves the stack. */
static ALWAYS_INLINE bool pop_record(struct trace *trace, uint64_t rule, uint64_t last_record)
{
    if (UNLIKELY((rule & COMPACT_KIND) != COMPACT_RECORD) || UNLIKELY(trace->fp < trace->sp) ||
        UNLIKELY(trace->fp > last_record))
        return false;
    trace->pc = host_strip(memory_word(trace->fp + WORD_SIZE));
    trace->sp = trace->fp + WORD_SIZE + compact_above(rule);
    trace->fp = memory_word(trace->fp);
    return true;
}

static ALWAYS_INLINE bool pop_stack(struct trace *trace, uint64_t rule, uint64_t last_record)
{
    /* The kind is known once the checks pass, so it is taken off rather than masked. */
    uint64_t beyond = trace->sp + (uint16_t)rule;
    if (UNLIKELY((rule & COMPACT_KIND) != COMPACT_STACK) || UNLIKELY(beyond > last_record))
        return false;
    uint64_t slot = beyond - COMPACT_STACK;
    uint64_t saved = memory_word(slot - compact_link(rule));
    trace->fp = compact_link(rule) ? saved : trace->fp;
    trace->pc = host_strip(memory_word(slot));
    trace->sp = slot + compact_above(rule);
    return true;
}
