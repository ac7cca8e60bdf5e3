/* A lock-free, four-way set-associative map from an address to a small payload. The key and the
 * payload share one word, so a reader needs only one load. Neighbouring code gets neighbouring
 * slots, so walks touch few cache lines and pages, and a range is cheap to clear.
 *
 * Bits 4 and 5 of an address choose the way that is tried first, and the bits above those choose
 * the set. The set is also mixed with the lowest four bits, so that nearby calls cannot overfill
 * it, and with higher bits, so that aligned methods cannot.
 *
 * A slot stores only the address bits that its set does not imply, shifted left by KEY_SHIFT. The
 * payload has the rest of the word: LOW_PAYLOAD_BITS at the bottom, and the gap in the key that
 * starts at GAP_SHIFT.
 *
 * A new entry is marked as unused until its first hit, and unused entries are evicted first. So a
 * flood of addresses that occur only once does not evict the hot ones.
 *
 * Every access here is relaxed. cache.c orders the calls with fences. */
#pragma once

#include "os/compiler.h"

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    SET_WAYS = 4,
    WAY_BITS = 2,
    GRAIN_BITS = 4,
    KEY_SHIFT = 16,
    LOW_PAYLOAD_BITS = KEY_SHIFT + GRAIN_BITS,
    GAP_SHIFT = LOW_PAYLOAD_BITS + WAY_BITS,
    /* A slot with none of these bits is not an entry. It is empty or reserved. */
    PAYLOAD_PRESENT = 3,
    PAYLOAD_UNUSED = 4,
    /* Set with PAYLOAD_UNUSED on an entry that was inserted by looking ahead. The walk that
     * inserted it has yet to look it up, and that lookup does not count as a hit. */
    AHEAD_SHIFT = LOW_PAYLOAD_BITS - 1,
    PAYLOAD_AHEAD = 1 << AHEAD_SHIFT,
    TICKET_SHIFT = 3, /* the position of the ticket in a reservation */
};

typedef _Atomic uint64_t slot_word;

struct slots {
    slot_word *words; /* SET_WAYS for each set */
    unsigned set_bits;
};

static inline uint64_t slots_key_mask(struct slots slots)
{
    return ~UINT64_C(0) << (KEY_SHIFT + WAY_BITS + slots.set_bits) | (SET_WAYS - 1)
                                                                         << LOW_PAYLOAD_BITS;
}

static inline bool slots_key_is(struct slots slots, uint64_t slot, uint64_t address)
{
    return (((slot ^ address << KEY_SHIFT) & slots_key_mask(slots)) |
            address >> (64 - KEY_SHIFT)) == 0;
}

/* Returns the index that is tried first for an address. The other ways of its set are at this index
 * XOR 1, 2 and 3. */
static inline size_t slots_home(struct slots slots, uint64_t address)
{
    unsigned index_bits = slots.set_bits + WAY_BITS;
    uint64_t mixed = address ^ address << index_bits;
    OPAQUE(mixed); /* lets the compiler fold each shift into another instruction */
    return ((mixed ^ address >> slots.set_bits) >> GRAIN_BITS) % ((size_t)1 << index_bits);
}

/* A volatile load is a relaxed atomic load on both architectures. Unlike with atomic_load, the
 * compiler will fold an index or an offset into the instruction. */
__attribute__((no_sanitize("thread"))) static inline uint64_t
load_relaxed(const _Atomic uint64_t *word)
{
    return *(const volatile uint64_t *)word;
}

static inline uint64_t slots_peek(struct slots slots, size_t index)
{
    return load_relaxed(&slots.words[index]);
}

static inline void slots_replace(struct slots slots, size_t index, uint64_t expected,
                                 uint64_t value)
{
    atomic_compare_exchange_strong_explicit(&slots.words[index], &expected, value,
                                            memory_order_relaxed, memory_order_relaxed);
}

struct found_slot {
    uint64_t word; /* 0 if nothing was found */
    size_t index;
};

static inline bool slots_is_used_entry(struct slots slots, uint64_t word, uint64_t address)
{
    return slots_key_is(slots, word, address) &&
           (word & (PAYLOAD_PRESENT | PAYLOAD_UNUSED)) - 1 < PAYLOAD_PRESENT;
}

/* Looks up an address without marking it as used. An empty way does not end the search, since
 * clearing leaves gaps. */
static ALWAYS_INLINE struct found_slot slots_search(struct slots slots, uint64_t address)
{
    size_t home = slots_home(slots, address);
#pragma GCC unroll 4
    for (size_t way = 0; way < SET_WAYS; way++) {
        uint64_t word = slots_peek(slots, home ^ way);
        if (__builtin_expect(word & PAYLOAD_PRESENT && slots_key_is(slots, word, address),
                             way == 0))
            return (struct found_slot){word, home ^ way};
    }
    return (struct found_slot){0};
}

/* Looks up an address, and counts that as a hit. */
static ALWAYS_INLINE struct found_slot slots_find(struct slots slots, uint64_t address)
{
    struct found_slot found = slots_search(slots, address);
    if (UNLIKELY(found.word & PAYLOAD_UNUSED)) {
        uint64_t used = found.word - (found.word & PAYLOAD_AHEAD ? PAYLOAD_AHEAD : PAYLOAD_UNUSED);
        slots_replace(slots, found.index, found.word, used);
        found.word = used;
    }
    return found;
}

enum placement { PLACED_IN_EMPTY, PLACED_OVER_SAME, PLACED_BY_EVICTION };

/* Chooses the slot to evict from a full set. random_bits should differ from call to call. */
size_t slots_choose_victim(struct slots slots, size_t home, uint32_t random_bits);

/* Chooses the slot that a new entry will take. */
static inline size_t slots_choose(struct slots slots, uint64_t address, uint32_t random_bits,
                                  enum placement *placement)
{
    struct found_slot found = slots_search(slots, address);
    size_t home = slots_home(slots, address);
    *placement = found.word ? PLACED_OVER_SAME : PLACED_IN_EMPTY;
    if (found.word)
        return found.index;
    for (size_t way = 0; way < SET_WAYS; way++) {
        if (slots_peek(slots, home ^ way) == 0)
            return home ^ way;
    }
    *placement = PLACED_BY_EVICTION;
    return slots_choose_victim(slots, home, random_bits);
}

/* Reserves a slot, and returns the mark that it now holds. The ticket must be under 4,096, and
 * unique among the reservations in progress. */
static inline uint64_t slots_reserve(struct slots slots, size_t index, uint64_t address,
                                     uint32_t ticket)
{
    uint64_t mark =
        (address << KEY_SHIFT & slots_key_mask(slots)) | ticket << TICKET_SHIFT | PAYLOAD_UNUSED;
    atomic_store_explicit(&slots.words[index], mark, memory_order_relaxed);
    return mark;
}

/* Turns a reservation into an entry, or frees the slot if the payload is zero. It does nothing if
 * the slot has been cleared or taken meanwhile. */
static inline void slots_commit(struct slots slots, size_t index, uint64_t mark, uint32_t payload)
{
    slots_replace(slots, index, mark,
                  payload ? (mark & slots_key_mask(slots)) | payload | PAYLOAD_UNUSED : 0);
}

/* Clears the entries and reservations of all addresses from first to last, inclusive. */
void slots_clear(struct slots slots, uint64_t first, uint64_t last);
