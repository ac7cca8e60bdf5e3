/* The rule cache, which maps a code address to what a walk needs there. Lookups take no lock.
 *
 * The cache has two levels of detail, each in tables from slots.h:
 * - Compact rules (compact.h) fit in the slot itself, and serve the fast path. For jitunwind_walk,
 *   a slot may also have a description of its frame in a parallel array.
 * - Full sites (site.h) lie in an array parallel to their slots. They serve rules that have no
 *   compact form, and callers that need every register.
 *
 * Each level has one table for return addresses and one for interrupted PCs. Interrupted PCs are
 * many and seldom repeat, so in a shared table they would evict the return addresses.
 *
 * tests/model/ checks the protocols. A comment with "Model:" gives a barrier's name there. */
#pragma once

#include "walk/compact.h"

enum { COMPACT_SET_BITS = 14, COMPACT_SLOTS = SET_WAYS << COMPACT_SET_BITS };

/* What jitunwind_walk reports about a frame besides its address. It has the same index as its
 * compact rule. */
struct description {
    _Atomic uint64_t header; /* the lock bit and a version, above the function's address */
    _Atomic uint64_t cookie;
};

enum { VERSION_SHIFT = 48 };
#define BEING_WRITTEN (UINT64_C(1) << 63)

/* The first index is 1 for interrupted PCs, and 0 for return addresses. */
extern slot_word cache_compact_words[2][COMPACT_SLOTS] __attribute__((visibility("hidden")));
extern struct description cache_descriptions[2][COMPACT_SLOTS]
    __attribute__((visibility("hidden")));

static ALWAYS_INLINE struct slots cache_compact(bool exact)
{
    return (struct slots){cache_compact_words[exact], COMPACT_SET_BITS};
}

static ALWAYS_INLINE struct description *cache_description(bool exact, size_t index)
{
    return &cache_descriptions[exact][index];
}

/* The data that goes with a slot is protected by a sequence lock, which also covers the commit of
 * the slot itself. So a reader must read both the slot and the data between cache_begin_read and
 * cache_end_read, and discard them if the latter returns false. */
static ALWAYS_INLINE uint64_t cache_begin_read(_Atomic uint64_t *header)
{
    /* Acquire: pairs with the release in unlock_data. Model: read_acquire. */
    return atomic_load_explicit(header, memory_order_acquire);
}

static ALWAYS_INLINE bool cache_end_read(_Atomic uint64_t *header, uint64_t before)
{
    /* Pairs with the fence in lock_data: if any word that was read is newer, so is the header read
     * below. A header that was locked at the start never matches, since unlocking changes its
     * version. Model: read_fence. */
    atomic_thread_fence(memory_order_acquire);
    return atomic_load_explicit(header, memory_order_relaxed) == (before & ~BEING_WRITTEN);
}

/* These two fill in a frame's function and cookie, for a rule that has COMPACT_DESCRIBED. They
 * return false if the entry has just been replaced. */
static ALWAYS_INLINE bool cache_finish_describing(struct description *description, uint64_t header,
                                                  struct jitunwind_frame *frame)
{
    uint64_t cookie = load_relaxed(&description->cookie);
    if (UNLIKELY(!cache_end_read(&description->header, header)))
        return false;
    frame->function = header % (UINT64_C(1) << VERSION_SHIFT);
    frame->cookie = cookie;
    return true;
}

static ALWAYS_INLINE bool cache_describe(bool exact, struct found_slot found,
                                         struct jitunwind_frame *frame)
{
    struct description *description = cache_description(exact, found.index);
    uint64_t header = cache_begin_read(&description->header);
    return slots_peek(cache_compact(exact), found.index) == found.word &&
           cache_finish_describing(description, header, frame);
}

/* Prepares the tables, when the library is loaded. */
void cache_start(void);

/* Copies the full site at a position. The caller must still check that it is valid; see
 * site_find. */
bool cache_find(struct position position, struct site *site);
/* Returns whether a return address has a cached site with no compact form. That site may be
 * stale. */
bool cache_has_only_full(uint64_t pc);

/* To insert a site, read the generation first, then look in the registry, and pass the generation
 * to cache_insert. The site is dropped if code near it has been registered or removed in between.
 * The ticket is the caller's reader slot. */
uint64_t cache_generation(struct position position);
enum placement cache_insert(const struct site_request *request, uint64_t generation,
                            const struct site *site, uint32_t ticket, uint32_t random_bits);

/* Removes the rules of a range, after the registry has changed. Once this returns, no older rule is
 * in the cache or can enter it. */
void cache_invalidate(uint64_t start, uint64_t size);
