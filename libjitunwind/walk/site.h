/* Everything that a walk needs to know about one position in this process's code. */
#pragma once

#include "formats/formats.h"
#include "host.h"
#include "walk/walk_state.h"

enum site_flags {
    SITE_REGISTERED = 1 << 0,
    SITE_FOLLOWS_CALL = 1 << 1,
    SITE_AT_EDGE = 1 << 2, /* as a return address, it may be the start of the next function */
    SITE_RECORDED_LIBRARY = 1 << 3, /* see libraries.h */
    SITE_HASHES_LIBRARY = 1 << 4,   /* so it can be read directly, once the identity holds */
    SITE_RESUMING = 1 << 5,         /* an exception is overwriting its saved registers */
};

enum { SITE_SLOTS = __builtin_popcount(HOST_CALLEE_SAVED) };
enum { SITE_VECTORS = HOST_HAS_VECTORS ? JITUNWIND_VECTOR_COUNT : 1 };

struct site_vectors {
    int16_t offsets[SITE_VECTORS];
    uint8_t saved;
    uint8_t lost;
};

/* The rule's fields are those of struct jitunwind_rule. With no source there is no rule.
 *
 * A cached site is invalidated in one of three ways. Registering or removing code clears the sites
 * in its range. A site in a library that can be unloaded holds while its identity does. Where that
 * is not enough to tell one piece of code from the next, it also needs its witness to hold. */
struct site {
    uint64_t function;
    uint64_t cookie;
    struct identity identity;
    struct fingerprint fingerprint;
    int32_t cfa_offset;
    int32_t cfa_addend;
    int32_t return_offset;
    uint32_t saved;
    uint32_t lost;
    int32_t fp_slot;           /* also in slots */
    uint32_t compact;          /* its compact form, or 0 */
    int32_t slots[SITE_SLOTS]; /* the offsets of the saved registers, lowest number first */
    struct site_vectors vectors;
    uint8_t source;
    uint8_t rule_flags;
    uint8_t cfa_register;
    uint8_t return_register;
    uint8_t flags;
    uint8_t index_register;
    uint8_t return_base; /* unlike a rule's, these two are always set */
    uint8_t slots_base;
};

/* Whether it needs no second look as a return address. */
static inline bool site_is_plain_return(const struct site *site)
{
    return (site->flags & (SITE_FOLLOWS_CALL | SITE_AT_EDGE)) == SITE_FOLLOWS_CALL ||
           (site->rule_flags & JITUNWIND_RULE_SIGNAL);
}

/* What later walks of this kind will look for, and so what a miss caches. */
enum site_need { NEED_COMPACT, NEED_DESCRIBED, NEED_FULL };

struct site_request {
    struct position position;
    enum site_need need;
    /* The frame was reached by exact steps on the calling thread's own stack. Its library is then
     * in use and cannot be unloaded, so it is read directly. */
    bool is_live;
    bool is_ahead; /* the walk has not got here yet; see miss.c */
};

/* Calls in this folder return STEPPED, or an enum jitunwind_end. */
enum { STEPPED = -1 };

enum site_status {
    SITE_FOUND,
    SITE_ABSENT,
    SITE_CHANGED,   /* the code is not what it was */
    SITE_UNCHECKED, /* it holds if site_check_witness says so */
};

enum site_status site_find(const struct site_request *request, struct walk_state *state,
                           struct site *site);
/* On a scratch stack: reads the site's witness through the kernel. */
bool site_check_fingerprint(const struct site *site, struct walk_state *state);
