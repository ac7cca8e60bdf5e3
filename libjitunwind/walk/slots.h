/* A lock-free map from an address to a small payload. Key and payload share a word, so a reader
 * needs one load. Neighbouring code has neighbouring slots, so walks touch few cache lines and
 * pages, and a range is cheap to clear.
 *
 * An address's two bits above the lowest four choose its first way. The next bits choose its set,
 * mixed with the lowest four, so that nearby calls cannot overfill a set, and with the highest, so
 * that aligned methods cannot. A slot holds the bits that its set does not imply, moved up by
 * KEY_SHIFT. The payload has the rest of the word: LOW_PAYLOAD_BITS at the bottom, and the gap that
 * starts at GAP_SHIFT.
 *
 * A new entry is marked unused until its first hit, and is replaced before any that has been used.
 * So a flood of addresses that come once leaves the hot ones alone.
 *
 * Everything here is relaxed: cache.c orders the calls with fences. */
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
    /* A payload with none of these bits is no entry: the slot is empty, or reserved. */
    PAYLOAD_PRESENT = 3,
    PAYLOAD_UNUSED = 4,
    /* With PAYLOAD_UNUSED: the walk that put it here has yet to come, and that is not a hit. */
    AHEAD_SHIFT = LOW_PAYLOAD_BITS - 1,
    PAYLOAD_AHEAD = 1 << AHEAD_SHIFT,
    TICKET_SHIFT = 3, /* in a reservation */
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

/* Where an address is looked for first. The other ways of its set are at this index XOR 1 to 3. */
static inline size_t slots_home(struct slots slots, uint64_t address)
{
    unsigned index_bits = slots.set_bits + WAY_BITS;
    uint64_t mixed = address ^ address << index_bits;
    OPAQUE(mixed); /* so that each shift is part of another instruction */
    return ((mixed ^ address >> slots.set_bits) >> GRAIN_BITS) % ((size_t)1 << index_bits);
}

/* A volatile load is a relaxed one on both architectures, and unlike an atomic load it lets the
 * compiler put an index or an offset in the instruction. */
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
    uint64_t word; /* 0 if there is none */
    size_t index;
};

static inline bool slots_is_used_entry(struct slots slots, uint64_t word, uint64_t address)
{
    return slots_key_is(slots, word, address) &&
           (word & (PAYLOAD_PRESENT | PAYLOAD_UNUSED)) - 1 < PAYLOAD_PRESENT;
}

/* Changes nothing. The first empty way does not end the search, since clearing leaves gaps. */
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

static ALWAYS_INLINE bool slots_has(struct slots slots, uint64_t address)
{
    return slots_search(slots, address).word != 0;
}

/* Marks what it finds as used. */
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

/* For a set that is full. `chance` should differ from call to call. */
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

/* Takes the slot, and returns the mark that it now holds. No two reservations under way may have
 * the same ticket, which is under 4,096. */
static inline uint64_t slots_reserve(struct slots slots, size_t index, uint64_t address,
                                     uint32_t ticket)
{
    uint64_t mark =
        (address << KEY_SHIFT & slots_key_mask(slots)) | ticket << TICKET_SHIFT | PAYLOAD_UNUSED;
    atomic_store_explicit(&slots.words[index], mark, memory_order_relaxed);
    return mark;
}

/* Does nothing if the slot has been cleared or taken meanwhile. A zero payload gives it back. */
static inline void slots_commit(struct slots slots, size_t index, uint64_t mark, uint32_t payload)
{
    slots_replace(slots, index, mark,
                  payload ? (mark & slots_key_mask(slots)) | payload | PAYLOAD_UNUSED : 0);
}

/* Clears the entries and reservations of the addresses from first to last. */
void slots_clear(struct slots slots, uint64_t first, uint64_t last);
