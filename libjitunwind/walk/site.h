/* Everything that a walk needs to know about one position in this process's code. */
#pragma once

#include "formats/formats.h"
#include "host.h"
#include "modules/module.h"

enum site_flags {
    SITE_REGISTERED = 1 << 0,
    SITE_FOLLOWS_CALL = 1 << 1,
    SITE_AT_EDGE = 1 << 2,       /* as a return address, it may be the start of the next function */
    SITE_NOTED_LIBRARY = 1 << 3, /* see libraries.h */
    SITE_ONLY_WHOLE = 1 << 4,    /* it was cached with no compact form */
};

enum { SITE_SLOTS = __builtin_popcount(HOST_CALLEE_SAVED) };
enum { SITE_VECTORS = HOST_HAS_VECTORS ? JITUNWIND_VECTOR_COUNT : 1 };

struct site_vectors {
    int16_t offsets[SITE_VECTORS];
    uint8_t saved;
    uint8_t lost;
};

/* The rule's fields are those of struct jitunwind_rule. With no source there is no rule. */
struct site {
    uint64_t function;
    uint64_t cookie;
    struct identity identity; /* set if the code can be unloaded */
    int32_t cfa_offset;
    int32_t return_offset;
    uint32_t saved;
    uint32_t lost;
    int32_t slots[SITE_SLOTS]; /* the offsets of the saved registers, lowest number first */
    struct site_vectors vectors;
    uint8_t source;
    uint8_t rule_flags;
    uint8_t cfa_register;
    uint8_t return_register;
    uint8_t flags;
};

/* Whether it needs no second look as a return address. */
static inline bool site_is_plain_return(const struct site *site)
{
    return (site->flags & (SITE_FOLLOWS_CALL | SITE_AT_EDGE)) == SITE_FOLLOWS_CALL ||
           (site->rule_flags & JITUNWIND_RULE_SIGNAL);
}

/* Works a site out, and caches it. Returns false if every scratch stack is taken. Until some walk
 * wants compact rules, none is kept. */
bool site_resolve(struct position position, bool is_only_whole, struct site *site);
/* From SP to the CFA, by the code alone, or -1. function is 0 if unknown. It is not cached. */
int32_t site_frame_size(struct position position, uint64_t function);
