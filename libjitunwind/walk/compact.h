/* Compact rules: the common kinds of rule, encoded in the payload of a cache slot. They recover
 * only PC, SP and FP. The fields `below`, `above` and `link` are stored in words.
 *
 *   COMPACT_RECORD  slot = fp + 8      fp = *fp
 *   COMPACT_STACK   slot = sp + below  fp = link ? *(slot - link) : fp
 *   for both        pc = *slot         sp = slot + above
 *
 * Both bits together, COMPACT_OTHER, mark the two rules that read no memory. If `link` is set, the
 * frame is the outermost one. Otherwise it is a leaf, with pc = lr and sp = sp + above. */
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
    /* The rule may be used only once the walk has verified that its library is still loaded. */
    COMPACT_UNLOADABLE = 1 << 5,
    /* Two bits give the rule's source. They are 0 unless the cache also has the frame's
     * description. */
    SOURCE_SHIFT = 6,
    COMPACT_DESCRIBED = 3 << SOURCE_SHIFT,
    LINK_SHIFT = 8,
    LINK_BITS = HOST_HAS_LR ? 1 : 3,
    /* On x86-64, `above` is always one word and is not stored. */
    ABOVE_SHIFT = LINK_SHIFT + LINK_BITS,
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

/* On ARM64, `below` and `above` are stored relative to the saved FP, if there is one, because one
 * instruction loads the whole frame record from that address. These two functions convert them. */
static inline uint64_t compact_below(uint64_t rule, uint64_t link)
{
    return compact_bytes(rule, BELOW_SHIFT, BELOW_BITS) + (HOST_HAS_LR ? link : 0);
}

static inline uint64_t compact_above(uint64_t rule, uint64_t link)
{
    return HOST_HAS_LR ? compact_bytes(rule, ABOVE_SHIFT, ABOVE_BITS) - link : WORD_SIZE;
}

/* Only one of the two Windows formats can occur on a host, so three sources give compact rules, and
 * they fit in two bits. */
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

/* Encodes a site as a compact rule. Returns 0 if it has no compact form. */
uint32_t compact_from_site(const struct site *site, struct position position);

/* The registers that compact rules keep track of. */
struct fast_regs {
    uint64_t pc;
    uint64_t sp;
    uint64_t fp;
};

/* The bounds check of the fast path, and the mask that strips return addresses. SP starts on the
 * thread's stack and only rises, so only the top of the stack needs checking. */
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

/* The pop functions move the registers to the caller. This one is for a frame in which FP points to
 * the frame record, that is, the saved FP and the return address. */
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

/* Applies a compact rule of any kind. Returns false, and changes nothing, if the rule is
 * COMPACT_OTHER or would read outside the stack. */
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
