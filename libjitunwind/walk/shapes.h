/* Remembers the answers to slow questions about frames in unregistered code, such as whether the
 * code is unchanged, and whether FP points to the frame's record. Those need the kernel to read
 * code.
 *
 * The key is the frame's shape: a hash of its address, its size and its return address. Different
 * code at the same address would almost certainly build a frame of another size, or keep its return
 * address elsewhere, and so have another shape. Where it does not, the old rule finds the same
 * caller. */
#pragma once

#include "os/compiler.h"

#include <stdatomic.h>
#include <stdint.h>

/* A fact is any number below SHAPE_FACTS. */
enum { SHAPE_UNKNOWN, SHAPE_YES, SHAPE_NO, SHAPE_FACTS = 1 << 16 };
/* Each question mixes its own number into the shape. */
enum question { IS_UNCHANGED = 1, OWNS_RECORD, IS_FUTILE_REGION, STEPS_BY_RECORD };

enum { SHAPE_BITS = 15 };

/* A direct-mapped table. A word holds a fact in its low bits, and the shape's hash in the rest.
 * Relaxed: each word stands alone. */
extern _Atomic uint64_t shape_words[1 << SHAPE_BITS] __attribute__((visibility("hidden")));

static inline uint64_t shape_mix(uint64_t shape, uint64_t word)
{
    return (shape ^ shape >> 32 ^ word) * GOLDEN_RATIO;
}

static inline uint64_t shape_of(enum question question, uint64_t pc, uint64_t size, uint64_t word)
{
    return shape_mix(shape_mix((pc + ((uint64_t)question << 56)) * GOLDEN_RATIO, size), word);
}

static inline uint32_t shapes_find(uint64_t shape)
{
    uint64_t word =
        atomic_load_explicit(&shape_words[shape >> (64 - SHAPE_BITS)], memory_order_relaxed);
    return (word ^ shape) < SHAPE_FACTS ? word % SHAPE_FACTS : SHAPE_UNKNOWN;
}

static inline void shapes_remember(uint64_t shape, uint32_t fact)
{
    atomic_store_explicit(&shape_words[shape >> (64 - SHAPE_BITS)],
                          shape - shape % SHAPE_FACTS + fact, memory_order_relaxed);
}
