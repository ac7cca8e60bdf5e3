/* Eviction and clearing for the map in slots.h. */
#include "walk/slots.h"

enum {
    /* One in this many insertions into a full set marks a used entry as unused again, so that
     * entries which are no longer hot do not stay forever. */
    AGEING_PERIOD = 64,
};

size_t slots_choose_victim(struct slots slots, size_t home, uint32_t random_bits)
{
    size_t victim = home ^ random_bits % SET_WAYS;
    for (size_t turn = 0; turn < SET_WAYS; turn++) {
        if (slots_peek(slots, victim ^ turn) & PAYLOAD_UNUSED) {
            victim ^= turn;
            break;
        }
    }
    size_t aged = home ^ random_bits / SET_WAYS % SET_WAYS;
    uint64_t word = slots_peek(slots, aged);
    if (random_bits / SET_WAYS / SET_WAYS % AGEING_PERIOD == 0 && word & PAYLOAD_PRESENT)
        slots_replace(slots, aged, word, word | PAYLOAD_UNUSED);
    return victim;
}

/* Recovers the address of an entry, as the inverse of slots_home. Hashing the key alone gives the
 * key's share of the set number. What remains is the address bits that the slot does not store. */
static uint64_t address_in(struct slots slots, size_t set, uint64_t word)
{
    uint64_t key = (word & slots_key_mask(slots)) >> KEY_SHIFT;
    uint64_t rest = set ^ slots_home(slots, key) / SET_WAYS;
    unsigned middle_bits = slots.set_bits - GRAIN_BITS;
    return key | rest % ((uint64_t)1 << middle_bits) << (GRAIN_BITS + WAY_BITS) |
           rest >> middle_bits;
}

static void clear_set(struct slots slots, size_t set, uint64_t first, uint64_t last)
{
    for (size_t index = set * SET_WAYS; index < (set + 1) * SET_WAYS; index++) {
        /* This loops because a reservation may be committed between the load and the exchange. */
        for (uint64_t word; (word = slots_peek(slots, index)) != 0;
             slots_replace(slots, index, word, 0)) {
            uint64_t address = address_in(slots, set, word);
            if (address < first || address > last)
                break;
        }
    }
}

void slots_clear(struct slots slots, uint64_t first, uint64_t last)
{
    size_t set_count = (size_t)1 << slots.set_bits;
    if (last - first >= set_count) {
        for (size_t set = 0; set < set_count; set++)
            clear_set(slots, set, first, last);
    } else {
        for (uint64_t address = first; address <= last; address++)
            clear_set(slots, slots_home(slots, address) / SET_WAYS, first, last);
    }
}
