/* Encodes a site as a compact rule, where it fits. compact.h describes the encoding. */
#include "walk/compact.h"

static bool put(uint32_t *payload, int32_t bytes, unsigned shift, unsigned bits)
{
    uint32_t words = (uint32_t)bytes / WORD_SIZE;
    *payload |= words % BIT(bits) << shift;
    return bytes >= 0 && bytes % WORD_SIZE == 0 && words < BIT(bits);
}

static uint32_t from_leaf(const struct site *site)
{
    uint32_t payload = COMPACT_OTHER;
    bool fits = HOST_HAS_LR && site->return_register == HOST_LR && site->cfa_register == HOST_SP &&
                !(site->saved & BIT(HOST_FP)) &&
                put(&payload, site->cfa_offset, ABOVE_SHIFT, ABOVE_BITS);
    return fits ? payload : 0;
}

static uint32_t from_frame(const struct site *site)
{
    bool saves_fp = site->saved & BIT(HOST_FP);
    int32_t above = -site->return_offset;
    int32_t below = site->cfa_offset - above;
    int32_t link = saves_fp ? site->return_offset - site->fp_slot : 0;
    uint32_t payload = 0;
    if (above <= 0 || (!HOST_HAS_LR && above != WORD_SIZE) || (saves_fp && link <= 0) ||
        link > below || (HOST_HAS_LR && !put(&payload, above + link, ABOVE_SHIFT, ABOVE_BITS)))
        return 0;
    if (site->cfa_register == HOST_FP)
        return below == WORD_SIZE && link == WORD_SIZE ? payload | COMPACT_RECORD : 0;
    bool fits = site->cfa_register == HOST_SP &&
                put(&payload, below - (HOST_HAS_LR ? link : 0), BELOW_SHIFT, BELOW_BITS) &&
                put(&payload, link, LINK_SHIFT, LINK_BITS);
    return fits ? payload | COMPACT_STACK : 0;
}

static uint32_t from_rule(const struct site *site, bool exact)
{
    if (site->rule_flags & JITUNWIND_RULE_OUTERMOST)
        return COMPACT_END;
    if (site->lost & BIT(HOST_FP))
        return 0;
    if (site->rule_flags & JITUNWIND_RULE_RETURN_SAVED)
        return from_frame(site);
    return exact ? from_leaf(site) : 0;
}

uint32_t compact_from_site(const struct site *site, struct position position)
{
    if (!site->source ||
        (site->rule_flags &
         (JITUNWIND_RULE_INDIRECT | JITUNWIND_RULE_BUILDS_FRAME | JITUNWIND_RULE_EXTENDED)) ||
        (!position.exact && !site_is_plain_return(site)) || site->fingerprint.extents[0] ||
        (site->identity.extent && !(site->flags & SITE_RECORDED_LIBRARY)))
        return 0;
    /* These need the general step to look at the frame pointer. */
    if (site->source == JITUNWIND_SOURCE_FRAME_POINTER ||
        (site->flags & SITE_GENERATED && site->rule_flags & JITUNWIND_RULE_GUESSED &&
         site->cfa_register != HOST_FP))
        return 0;
    uint32_t payload = from_rule(site, position.exact);
    if (!payload)
        return 0;
    return payload | (site->flags & SITE_REGISTERED ? COMPACT_REGISTERED : 0) |
           (site->rule_flags & JITUNWIND_RULE_GUESSED ? COMPACT_GUESSED : 0) |
           (site->identity.extent ? COMPACT_UNLOADABLE : 0);
}
