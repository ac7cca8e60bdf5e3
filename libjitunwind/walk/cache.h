/* The rule cache. Interrupted PCs are many and seldom repeat, so they are kept apart from return
 * addresses, which they would evict. Most rules are kept in compact form. Whole sites are kept for
 * the rest, and for callers that need every register. */
#pragma once

#include "walk/compact.h"

enum { COMPACT_SET_BITS = 14, COMPACT_SLOTS = SET_WAYS << COMPACT_SET_BITS };

/* What jitunwind_walk reports beside the address. Each lies at the index of its compact rule. */
struct description {
    _Atomic uint64_t header; /* a version, above the function */
    _Atomic uint64_t cookie;
};

enum { VERSION_SHIFT = 48 };
#define BEING_WRITTEN (UINT64_C(1) << 63)

/* Indexed by whether the position is exact. */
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

/* Data beside a slot is under a sequence lock, which also covers the commit of the slot itself. So
 * a reader reads both between these two calls. */
static ALWAYS_INLINE uint64_t cache_begin_read(_Atomic uint64_t *header)
{
    /* Acquire: pairs with the release in unlock_data. */
    return atomic_load_explicit(header, memory_order_acquire);
}

static ALWAYS_INLINE bool cache_end_read(_Atomic uint64_t *header, uint64_t before)
{
    /* Pairs with the fence in lock_data: if any word was newer, so is the header below. A header
     * that was locked before is never unlocked with the same version. */
    atomic_thread_fence(memory_order_acquire);
    return atomic_load_explicit(header, memory_order_relaxed) == (before & ~BEING_WRITTEN);
}

/* For a rule that has COMPACT_DESCRIBED. These return false if it has just been replaced. */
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

bool cache_find(struct position position, struct site *site);
/* Whether a return address has a site with no compact form. It may not hold any more. */
bool cache_has_only_full(uint64_t pc);

/* To insert, take the generation before looking in the registry. The site is dropped if the code
 * around it has been registered or removed since. The ticket is the caller's reader slot. */
uint64_t cache_generation(struct position position);
enum placement cache_insert(const struct site_request *request, uint64_t generation,
                            const struct site *site, uint32_t ticket, uint32_t random_bits);

/* After the registry has changed. On return, no rule from before is left or can arrive. */
void cache_invalidate(uint64_t start, uint64_t size);
