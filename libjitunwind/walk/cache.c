/* An insertion reserves its slots, checks the generation, and commits. An invalidation advances
 * the generation, and clears slots. With a full fence in the middle of each, either the check
 * fails or the reservation is cleared, so a stale rule is never visible afterwards. An insertion
 * also marks its stripe before its fence, so that code which was never walked costs no clearing. */
#include "walk/cache.h"

#include "registry/registry.h"
#include "walk/compact.h"

#include <string.h>

enum {
    STRIPE_BITS = 12,
    STRIPE_COUNT = 4096,
    MARK_COUNT = 1 << 18,
    MARKS_IN_WORD = 64,
    RING_SIZE = 1 << 15,
    SITE_WORDS = sizeof(struct site) / WORD_SIZE,
    TICKET_SHIFT = 2,
    BEING_WRITTEN = 2, /* no payload of a site looks like this */
};

/* Sites are written round a ring. A slot's payload names an entry, and says which turn it is. */
struct entry {
    _Atomic uint64_t payload;
    _Atomic uint64_t pc;
    _Atomic uint32_t ahead; /* a ring index and a set, to prefetch; relaxed, as any value will do */
    _Atomic uint64_t words[SITE_WORDS];
};

struct slots cache_compact[2];
static struct slots site_slots[2];
static struct entry ring[RING_SIZE];
static _Atomic uint32_t next_ticket;
static _Atomic uint64_t generations[STRIPE_COUNT];

static _Atomic uint64_t marks[MARK_COUNT / MARKS_IN_WORD]; /* relaxed: the fences order them */

static _Atomic uint64_t *mark_word(uint64_t stripe)
{
    return &marks[stripe % MARK_COUNT / MARKS_IN_WORD];
}

static bool is_marked(uint64_t stripe)
{
    return atomic_load_explicit(mark_word(stripe), memory_order_relaxed) >> stripe % MARKS_IN_WORD &
           1;
}

static struct entry *entry_of(uint64_t payload)
{
    return &ring[(payload >> TICKET_SHIFT) % RING_SIZE];
}

static uint64_t payload_at(struct position position)
{
    return slots_get(&site_slots[position.exact], position.pc) & PAYLOAD_MASK;
}

static void fetch_ahead(struct entry *entry)
{
    uint32_t ahead = atomic_load_explicit(&entry->ahead, memory_order_relaxed);
    const struct entry *later = &ring[(ahead >> SET_BITS) % RING_SIZE];
    __builtin_prefetch(site_slots[false].sets[ahead % SET_COUNT]);
    __builtin_prefetch(later);
    __builtin_prefetch(&later->words[SITE_WORDS / 2]);
    __builtin_prefetch(&later->words[SITE_WORDS - 1]);
}

void cache_expect(uint64_t pc, uint64_t later_pc)
{
    uint64_t payload = payload_at((struct position){pc, false});
    struct entry *entry = entry_of(payload);
    uint32_t later = (uint32_t)(entry_of(payload_at((struct position){later_pc, false})) - ring);
    uint32_t ahead = later << SET_BITS | slots_set(later_pc);
    if (payload & PAYLOAD_PRESENT &&
        atomic_load_explicit(&entry->ahead, memory_order_relaxed) != ahead)
        atomic_store_explicit(&entry->ahead, ahead, memory_order_relaxed);
}

bool cache_find(struct position position, struct site *site)
{
    uint64_t payload = payload_at(position);
    struct entry *entry = entry_of(payload);
    /* A sequence lock. Acquire: pairs with the release that ends write_entry. */
    if (!(payload & PAYLOAD_PRESENT) ||
        atomic_load_explicit(&entry->payload, memory_order_acquire) != payload)
        return false;
    fetch_ahead(entry);
    uint64_t pc = atomic_load_explicit(&entry->pc, memory_order_relaxed);
#pragma GCC unroll 16
    for (size_t i = 0; i < SITE_WORDS; i++) {
        uint64_t word = atomic_load_explicit(&entry->words[i], memory_order_relaxed);
        memcpy((uint8_t *)site + i * WORD_SIZE, &word, WORD_SIZE);
    }
    /* Pairs with write_entry's fence: if a word was new, so is the payload below. */
    atomic_thread_fence(memory_order_acquire);
    return atomic_load_explicit(&entry->payload, memory_order_relaxed) == payload &&
           pc == position.pc;
}

static bool write_entry(uint32_t payload, uint64_t pc, const struct site *site)
{
    struct entry *entry = entry_of(payload);
    /* Acquire: the last writer's stores come before ours. */
    if (atomic_exchange_explicit(&entry->payload, BEING_WRITTEN, memory_order_acquire) ==
        BEING_WRITTEN)
        return false;
    atomic_thread_fence(memory_order_release);
    atomic_store_explicit(&entry->pc, pc, memory_order_relaxed);
    for (size_t i = 0; i < SITE_WORDS; i++) {
        uint64_t word;
        memcpy(&word, (const uint8_t *)site + i * WORD_SIZE, WORD_SIZE);
        atomic_store_explicit(&entry->words[i], word, memory_order_relaxed);
    }
    atomic_store_explicit(&entry->payload, payload, memory_order_release);
    return true;
}

uint64_t cache_generation(struct position position)
{
    /* Acquire: with a new generation comes the registry's change that preceded it. */
    return atomic_load_explicit(
        &generations[(position_address(position) >> STRIPE_BITS) % STRIPE_COUNT],
        memory_order_acquire);
}

void cache_insert(struct position position, uint64_t generation, const struct site *site)
{
    if (position.pc >> ADDRESS_BITS)
        return;
    uint32_t ticket = atomic_fetch_add_explicit(&next_ticket, 1, memory_order_relaxed);
    uint32_t whole = (ticket << TICKET_SHIFT | 1) & PAYLOAD_MASK;
    uint32_t compact = site->flags & SITE_ONLY_WHOLE ? 0 : compact_from_site(site, position.exact);
    if (!write_entry(whole, position.pc, site))
        whole = 0;

    uint64_t stripe = position_address(position) >> STRIPE_BITS;
    if (!is_marked(stripe))
        atomic_fetch_or_explicit(mark_word(stripe), UINT64_C(1) << stripe % MARKS_IN_WORD,
                                 memory_order_relaxed);
    struct reservation for_whole = slots_reserve(&site_slots[position.exact], position.pc, ticket);
    struct reservation for_compact = {0};
    if (compact)
        for_compact = slots_reserve(&cache_compact[position.exact], position.pc, ticket);
    atomic_thread_fence(memory_order_seq_cst);
    bool is_current = cache_generation(position) == generation;
    slots_commit(for_whole, is_current ? whole : 0);
    if (compact)
        slots_commit(for_compact, is_current ? compact : 0);
}

void cache_invalidate(uint64_t start, uint64_t size)
{
    uint64_t last = start + size - 1;
    uint64_t stripes = (last >> STRIPE_BITS) - (start >> STRIPE_BITS) + 1;
    for (uint64_t i = 0; i < stripes && i < STRIPE_COUNT; i++) /* Release: see cache_generation. */
        atomic_fetch_add_explicit(&generations[((start >> STRIPE_BITS) + i) % STRIPE_COUNT], 1,
                                  memory_order_release);
    atomic_thread_fence(memory_order_seq_cst);
    bool was_walked = false;
    for (uint64_t i = 0; i < stripes && !was_walked; i++)
        was_walked = is_marked((start >> STRIPE_BITS) + i);
    for (unsigned exact = 0; was_walked && exact <= 1; exact++) {
        /* A return address belongs to the code before it. */
        slots_clear(&cache_compact[exact], start + !exact, last + !exact);
        slots_clear(&site_slots[exact], start + !exact, last + !exact);
    }
}
