/* A lock-free map from an address to 30 bits. Key and payload share a word, so a reader needs one
 * load. Neighbouring addresses have neighbouring sets, so a range is cheap to clear. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    SET_BITS = 14,
    SET_COUNT = 1 << SET_BITS,
    SET_WAYS = 4,
    MIX_BITS = SET_BITS / 2, /* aligned code would otherwise crowd a few of the CPU's cache sets */
    PAYLOAD_BITS = 30,
    PAYLOAD_MASK = (1 << PAYLOAD_BITS) - 1,
    /* A payload with none of these bits is no entry: the slot is empty, or reserved. */
    PAYLOAD_PRESENT = 3,
};

struct slots {
    _Alignas(64) _Atomic uint64_t sets[SET_COUNT][SET_WAYS];
};

static inline unsigned slots_set(uint64_t address)
{
    return (address ^ address >> MIX_BITS) % SET_COUNT;
}

/* Only the low PAYLOAD_BITS of the result are the payload. Relaxed: it needs no other memory. */
static inline uint64_t slots_get(const struct slots *slots, uint64_t address)
{
    /* slots_set, scaled before it is mixed: each step of a walk waits for this. */
    const size_t size = sizeof *slots->sets;
    size_t offset = (address * size ^ address / ((1U << MIX_BITS) / size)) & (SET_COUNT - 1) * size;
    const _Atomic uint64_t *set = (const void *)((const char *)slots->sets + offset);
#pragma GCC unroll 4
    for (int way = 0; way < SET_WAYS; way++) {
        uint64_t slot = atomic_load_explicit(&set[way], memory_order_relaxed);
        if (__builtin_expect(slot >> PAYLOAD_BITS == address >> SET_BITS, 1))
            return slot;
    }
    return 0;
}

struct reservation {
    _Atomic uint64_t *slot;
    uint64_t mark;
};

/* Takes a slot for an address. No two reservations under way may have the same ticket. */
struct reservation slots_reserve(struct slots *slots, uint64_t address, uint32_t ticket);
/* Does nothing if the slot has been cleared or taken meanwhile. A zero payload gives it back. */
void slots_commit(struct reservation reservation, uint32_t payload);
/* Clears the entries and reservations of the addresses from first to last. */
void slots_clear(struct slots *slots, uint64_t first, uint64_t last);
