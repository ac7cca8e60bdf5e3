/* The common rules, in a slot's payload. All distances are in words.
 *
 *   COMPACT_RECORD  FP points to the saved FP, and the return address lies above it
 *   COMPACT_STACK   the return address lies `below` above SP, and any saved FP `link` under that
 *
 * The CFA is `above` over the return address. Both bits together mark the two rules that read
 * nothing: the end of the stack if `link` is set, and otherwise a return to the link register with
 * the CFA `above` over SP. */
#pragma once

#include "os/stack.h"
#include "walk/site.h"
#include "walk/slots.h"

enum {
    COMPACT_RECORD = 1,
    COMPACT_STACK = 2,
    COMPACT_OTHER = COMPACT_RECORD | COMPACT_STACK,
    COMPACT_KIND = PAYLOAD_PRESENT,
    COMPACT_REGISTERED = JITUNWIND_FRAME_REGISTERED,
    COMPACT_GUESSED = 1 << 4,
    COMPACT_UNLOADABLE = 1 << 5, /* the rule holds once its library is verified */
    /* Two bits for the rule's source. They are 0 unless the cache also has the frame's description.
     */
    SOURCE_SHIFT = 6,
    COMPACT_DESCRIBED = 3 << SOURCE_SHIFT,
    LINK_SHIFT = 8,
    LINK_BITS = HOST_HAS_LR ? 1 : 3,
    ABOVE_SHIFT =
        LINK_SHIFT + LINK_BITS, /* where a call pushes, `above` is one word and is not kept */
    ABOVE_BITS = AHEAD_SHIFT - ABOVE_SHIFT,
    BELOW_SHIFT = GAP_SHIFT,
    BELOW_BITS = 32 - GAP_SHIFT,
    COMPACT_LINK = ((1 << LINK_BITS) - 1) << LINK_SHIFT,
    COMPACT_END = COMPACT_OTHER | 1 << LINK_SHIFT,
};

static inline uint64_t compact_bytes(uint64_t rule, unsigned shift, unsigned bits)
{
    return (rule >> shift) % BIT(bits) * WORD_SIZE;
}

static inline uint64_t compact_link(uint64_t rule)
{
    return compact_bytes(rule, LINK_SHIFT, LINK_BITS);
}

/* With a link register, both fields count from the saved FP if there is one. That is the address
 * that one instruction loads a frame record from. */
static inline uint64_t compact_below(uint64_t rule, uint64_t link)
{
    return compact_bytes(rule, BELOW_SHIFT, BELOW_BITS) + (HOST_HAS_LR ? link : 0);
}

static inline uint64_t compact_above(uint64_t rule, uint64_t link)
{
    return HOST_HAS_LR ? compact_bytes(rule, ABOVE_SHIFT, ABOVE_BITS) - link : WORD_SIZE;
}

/* A host has one of the two native formats, so it has three sources that give compact rules. */
static inline uint32_t compact_source_bits(enum jitunwind_source source)
{
    return (source < JITUNWIND_SOURCE_EH_FRAME ? 1U : source - 1U) << SOURCE_SHIFT;
}

static inline enum jitunwind_source compact_source(uint64_t rule)
{
    uint64_t bits = (rule & COMPACT_DESCRIBED) >> SOURCE_SHIFT;
    return (enum jitunwind_source)(bits + (bits > 1 || !HOST_HAS_LR));
}

static inline bool compact_is_end(uint64_t rule)
{
    return (rule & COMPACT_END) == COMPACT_END;
}

static inline bool compact_is_leaf(uint64_t rule)
{
    return HOST_HAS_LR && (rule & COMPACT_END) == COMPACT_OTHER;
}

/* Returns 0 for a site that has no compact form. */
uint32_t compact_from_site(const struct site *site, struct position position);

/* The registers that compact rules keep track of. */
struct fast_regs {
    uint64_t pc;
    uint64_t sp;
    uint64_t fp;
};

/* What steps may read: SP is on the thread's stack and only rises, so the top is the one bound to
 * check. */
struct stack_limit {
    uint64_t last_record;
    uint64_t address_mask;
};

static ALWAYS_INLINE struct stack_limit stack_limit_of(struct stack_bounds bounds)
{
    return (struct stack_limit){bounds.high - (uint64_t)2 * WORD_SIZE, process_address_mask()};
}

static ALWAYS_INLINE uint64_t pac_mask(struct stack_limit limit)
{
    return HOST_SIGNS_ADDRESSES ? limit.address_mask : UINT64_MAX;
}

/* The pop functions move to the caller. This one is for a frame whose record FP points to. */
static ALWAYS_INLINE void pop_by_fp(struct fast_regs *regs, uint64_t rule, struct stack_limit limit)
{
    uint64_t record = regs->fp;
    regs->sp = record + WORD_SIZE + compact_above(rule, WORD_SIZE);
    regs->pc = memory_word(record + WORD_SIZE) & pac_mask(limit);
    regs->fp = memory_word(record);
}

static ALWAYS_INLINE bool stack_rule_fits(const struct fast_regs *regs, uint64_t rule,
                                          struct stack_limit limit)
{
    return regs->sp + compact_below(rule, compact_link(rule)) <= limit.last_record;
}

static ALWAYS_INLINE void pop_by_sp(struct fast_regs *regs, uint64_t rule, struct stack_limit limit)
{
    uint64_t link = compact_link(rule);
    uint64_t slot = regs->sp + compact_below(rule, link);
    uint64_t saved = memory_word(slot - link);
    regs->fp = link ? saved : regs->fp;
    regs->pc = memory_word(slot) & pac_mask(limit);
    regs->sp = slot + compact_above(rule, link);
}

static ALWAYS_INLINE void pop_leaf(struct fast_regs *regs, uint64_t rule, uint64_t link_register)
{
    regs->pc = process_strip(link_register);
    regs->sp += compact_above(rule, 0);
}

/* For a rule of any kind. Returns false, and changes nothing, for one that reads nothing or would
 * leave the stack. */
static ALWAYS_INLINE bool pop_frame(struct fast_regs *regs, uint64_t rule, struct stack_limit limit)
{
    if ((rule & COMPACT_KIND) == COMPACT_RECORD && regs->fp >= regs->sp &&
        regs->fp <= limit.last_record)
        pop_by_fp(regs, rule, limit);
    else if ((rule & COMPACT_KIND) == COMPACT_STACK && stack_rule_fits(regs, rule, limit))
        pop_by_sp(regs, rule, limit);
    else
        return false;
    return true;
}
