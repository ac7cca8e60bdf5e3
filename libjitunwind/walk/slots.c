/* Relaxed throughout: cache.c orders these calls with fences. */
#include "walk/slots.h"

static uint64_t peek(_Atomic uint64_t *slot)
{
    return atomic_load_explicit(slot, memory_order_relaxed);
}

static void replace(_Atomic uint64_t *slot, uint64_t expected, uint64_t value)
{
    atomic_compare_exchange_strong_explicit(slot, &expected, value, memory_order_relaxed,
                                            memory_order_relaxed);
}

struct reservation slots_reserve(struct slots *slots, uint64_t address, uint32_t ticket)
{
    _Atomic uint64_t *set = slots->sets[slots_set(address)];
    uint64_t tag = address >> SET_BITS;
    unsigned chosen = ticket % SET_WAYS;
    for (unsigned way = SET_WAYS; way-- > 0;) {
        if (peek(&set[way]) == 0)
            chosen = way;
    }
    for (unsigned way = SET_WAYS; way-- > 0;) {
        if (peek(&set[way]) >> PAYLOAD_BITS == tag)
            chosen = way;
    }
    uint64_t mark = tag << PAYLOAD_BITS | (ticket * (PAYLOAD_PRESENT + 1) & PAYLOAD_MASK);
    atomic_store_explicit(&set[chosen], mark, memory_order_relaxed);
    return (struct reservation){&set[chosen], mark};
}

void slots_commit(struct reservation reservation, uint32_t payload)
{
    uint64_t key = reservation.mark & ~(uint64_t)PAYLOAD_MASK;
    replace(reservation.slot, reservation.mark, payload ? key | payload : 0);
}

/* The inverse of slots_set. Each turn recovers MIX_BITS more, from the top. */
static uint64_t address_in(unsigned index, uint64_t slot)
{
    uint64_t high = slot >> PAYLOAD_BITS << SET_BITS;
    uint64_t address = high;
    for (int known = 0; known < SET_BITS; known += MIX_BITS)
        address = high | (index ^ address >> MIX_BITS) % SET_COUNT;
    return address;
}

static void clear_set(struct slots *slots, unsigned index, uint64_t first, uint64_t last)
{
    for (int way = 0; way < SET_WAYS; way++) {
        _Atomic uint64_t *slot = &slots->sets[index][way];
        /* A reservation may be committed between the load and the exchange. */
        for (uint64_t value; (value = peek(slot)) != 0; replace(slot, value, 0)) {
            uint64_t address = address_in(index, value);
            if (address < first || address > last)
                break;
        }
    }
}

void slots_clear(struct slots *slots, uint64_t first, uint64_t last)
{
    if (last - first >= SET_COUNT) {
        for (unsigned index = 0; index < SET_COUNT; index++)
            clear_set(slots, index, first, last);
    } else {
        for (uint64_t address = first; address <= last; address++)
            clear_set(slots, slots_set(address), first, last);
    }
}
