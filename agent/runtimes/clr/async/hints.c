#include "agent/runtimes/clr/async/hints.h"

#include <limits.h>
#include <stddef.h>

/* A word has a tag above its value. A callee's value has the failures, the kind and the slots. */
enum { VALUE_BITS = 40, KIND_SHIFT = 32, KINDS = 4, FAILURES_SHIFT = 34, HALF_WORD = 32 };

#define GOLDEN_RATIO UINT64_C(0x9e3779b97f4a7c15)

uint64_t hints_mix(uint64_t key, uint64_t number)
{
    uint64_t product = (key ^ number) * GOLDEN_RATIO;
    return (product ^ product >> HALF_WORD) * GOLDEN_RATIO;
}

static uint64_t tag_of(uint64_t key)
{
    return (key << HINT_SET_BITS) >> VALUE_BITS | 1;
}

static size_t set_of(uint64_t key)
{
    return (key >> (sizeof key * CHAR_BIT - HINT_SET_BITS)) * HINT_WAYS;
}

static bool find(const struct hints *hints, uint64_t key, uint64_t *value)
{
    for (size_t way = 0; way < HINT_WAYS; way++) {
        uint64_t word =
            atomic_load_explicit(&hints->words[set_of(key) + way], memory_order_relaxed);
        *value = word % (UINT64_C(1) << VALUE_BITS);
        if (word >> VALUE_BITS == tag_of(key))
            return true;
    }
    return false;
}

static void set(struct hints *hints, uint64_t key, uint64_t value)
{
    _Atomic uint64_t *words = hints->words + set_of(key);
    size_t way = 0;
    while (way < HINT_WAYS && words[way] && words[way] >> VALUE_BITS != tag_of(key))
        way++;
    if (way == HINT_WAYS)
        way = hints->replacements++ % HINT_WAYS;
    atomic_store_explicit(&words[way], tag_of(key) << VALUE_BITS | value, memory_order_relaxed);
}

bool hints_find_class(const struct hints *hints, uint64_t id, struct class_layout *layout)
{
    uint64_t value;
    if (!find(hints, hints_mix(0, id), &value))
        return false;
    *layout = (struct class_layout){(uint8_t)value, (uint8_t)(value >> CHAR_BIT)};
    return true;
}

void hints_set_class(struct hints *hints, uint64_t id, struct class_layout layout)
{
    set(hints, hints_mix(0, id), (uint64_t)layout.state_machine << CHAR_BIT | layout.next);
}

bool hints_find_callee(const struct hints *hints, uint64_t key, struct callee_hint *hint)
{
    uint64_t value;
    if (!find(hints, key, &value))
        return false;
    *hint = (struct callee_hint){(uint32_t)value, (value >> KIND_SHIFT) % KINDS,
                                 (uint8_t)(value >> FAILURES_SHIFT)};
    return true;
}

void hints_set_callee(struct hints *hints, uint64_t key, struct callee_hint hint)
{
    set(hints, key,
        (uint64_t)hint.failures << FAILURES_SHIFT | (uint64_t)hint.kind << KIND_SHIFT | hint.slots);
}
