/* A site is everything that a walk needs to know about one position in this process's code: the
 * rule, the function, and how to tell that they are still valid. */
#pragma once

#include "formats/formats.h"
#include "host.h"
#include "walk/walk_state.h"

enum site_flags {
    SITE_REGISTERED = 1 << 0,
    SITE_FOLLOWS_CALL = 1 << 1,
    /* As a return address, it may instead be the start of the next function. */
    SITE_AT_EDGE = 1 << 2,
    SITE_RECORDED_LIBRARY = 1 << 3, /* see libraries.h */
    /* The fingerprint covers only a library, so it can be read directly once that library is
     * verified. */
    SITE_HASHES_LIBRARY = 1 << 4,
    /* The function is resuming at a catch block, and is overwriting its own saved registers. */
    SITE_RESUMING = 1 << 5,
    /* It seems to be code, is in no ELF object, and has no unwind information. */
    SITE_GENERATED = 1 << 6,
    /* The frame is on a second stack, and cfa_register is that stack's pointer. */
    SITE_ON_SECOND_STACK = 1 << 7,
};

enum { SITE_SLOTS = __builtin_popcount(HOST_CALLEE_SAVED) };
enum { SITE_VECTORS = HOST_HAS_VECTORS ? JITUNWIND_VECTOR_COUNT : 1 };

struct site_vectors {
    int16_t offsets[SITE_VECTORS];
    uint8_t saved;
    uint8_t lost;
};

/* The fields of the rule are those of struct jitunwind_rule. A source of 0 means that there is no
 * rule.
 *
 * A cached site can become invalid in three ways:
 * - Registering or removing code clears the sites in its range.
 * - A site in a library that can be unloaded is valid only while that library's identity matches.
 * - Where there is no identity that tells one version of the code from the next, the site's
 *   fingerprint must match too. */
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
    int32_t fp_slot;           /* FP's offset, which is also in slots */
    uint32_t compact;          /* its compact form, or 0 */
    int32_t slots[SITE_SLOTS]; /* the offsets of the saved registers, lowest number first */
    struct site_vectors vectors;
    uint8_t source;
    uint8_t rule_flags;
    uint8_t cfa_register;
    uint8_t return_register;
    uint8_t flags;
    uint8_t index_register;
    uint8_t return_base; /* unlike in a rule, this and slots_base are always set */
    uint8_t slots_base;
};

/* Returns whether a site can be accepted as a return address without any further check. */
static inline bool site_is_plain_return(const struct site *site)
{
    return (site->flags & (SITE_FOLLOWS_CALL | SITE_AT_EDGE)) == SITE_FOLLOWS_CALL ||
           (site->rule_flags & JITUNWIND_RULE_SIGNAL);
}

/* The level of detail that this kind of walk looks for, and so what a miss must cache: a compact
 * rule, a compact rule with its description, or the full site. */
enum site_need { NEED_COMPACT, NEED_DESCRIBED, NEED_FULL };

struct site_request {
    struct position position;
    enum site_need need;
    /* The frame was reached without guessing, on the calling thread's own stack. Its library is
     * then in use and cannot be unloaded, so it may be read directly. */
    bool is_live;
    bool is_ahead; /* the walk has not reached this frame yet; see miss.c */
};

/* Most functions in this directory return STEPPED on success, or else an enum jitunwind_end. */
enum { STEPPED = -1 };

enum site_status {
    SITE_FOUND,
    SITE_ABSENT,
    SITE_CHANGED,   /* the code has changed since the site was cached */
    SITE_UNCHECKED, /* the site is valid only if site_check_fingerprint says so */
};

enum site_status site_find(const struct site_request *request, struct walk_state *state,
                           struct site *site);
/* Reads the fingerprint's bytes through the kernel, and returns whether they still match. It must
 * run on a scratch stack. */
bool site_check_fingerprint(const struct site *site, struct walk_state *state);
