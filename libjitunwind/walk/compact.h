/* The common rules, in a slot's payload. All distances are in words.
 *
 *   COMPACT_RECORD  FP points to the saved FP, and the return address lies above it
 *   COMPACT_STACK   the return address lies `below` above SP, and any saved FP `link` under that
 *
 * The CFA is `above` over the return address. Both bits together mark the two rules that read
 * nothing: the end of the stack if `link` is set, and otherwise a return to the link register with
 * the CFA `above` over SP. A rule marked COMPACT_UNLOADABLE holds once its library is verified. */
#pragma once

#include "walk/site.h"

enum {
    COMPACT_RECORD = 1,
    COMPACT_STACK = 2,
    COMPACT_OTHER = COMPACT_RECORD | COMPACT_STACK,
    COMPACT_UNLOADABLE = 4,
    COMPACT_KIND = COMPACT_OTHER | COMPACT_UNLOADABLE,
    BELOW_SHIFT = 3, /* so the low 16 bits are that many bytes, plus the kind */
    BELOW_BITS = 13,
    LINK_SHIFT = BELOW_SHIFT + BELOW_BITS,
    LINK_BITS = 3,
    ABOVE_SHIFT = LINK_SHIFT + LINK_BITS,
    ABOVE_BITS = 11,
    COMPACT_END = COMPACT_OTHER | 1 << LINK_SHIFT,
};

static inline uint64_t compact_bytes(uint64_t payload, unsigned shift, unsigned bits)
{
    return (payload >> shift) % BIT(bits) * WORD_SIZE;
}

static inline uint64_t compact_link(uint64_t payload)
{
    return compact_bytes(payload, LINK_SHIFT, LINK_BITS);
}

static inline uint64_t compact_above(uint64_t payload)
{
    return HOST_HAS_LR ? compact_bytes(payload, ABOVE_SHIFT, ABOVE_BITS) : WORD_SIZE;
}

/* Returns 0 for a site that has no compact form. */
uint32_t compact_from_site(const struct site *site, bool exact);
