/* A record of the bytes that a rule came from. Code that is not registered can change without
 * notice, so its cached rule is used only while those bytes are the same. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    FINGERPRINT_EXTENTS = 4,
    FINGERPRINT_SIZE_BITS = 16,
    FINGERPRINT_BLOCK = 1024,
    LARGEST_EXTENT = 16 * FINGERPRINT_BLOCK
};

struct fingerprint {
    uint64_t extents[FINGERPRINT_EXTENTS]; /* an address above a size, or 0 for none */
    uint64_t hash;                         /* the sum of witness_hash over them */
};

static inline uint64_t extent_of(uint64_t start, uint64_t size)
{
    return start << FINGERPRINT_SIZE_BITS | size;
}

static inline uint64_t extent_start(uint64_t extent)
{
    return extent >> FINGERPRINT_SIZE_BITS;
}

static inline uint64_t extent_size(uint64_t extent)
{
    return extent % (1U << FINGERPRINT_SIZE_BITS);
}

/* Hashes the bytes that lie at an address. Splitting a range at any multiple of WITNESS_PIECE gives
 * hashes that add up to that of the whole. */
uint64_t fingerprint_hash(uint64_t address, const void *bytes, size_t size);

/* Adds a range that the witness does not hold yet. Returns false if there is no room. */
bool fingerprint_add(struct fingerprint *fingerprint, uint64_t address, const void *bytes,
                     size_t size);
bool fingerprint_covers(const struct fingerprint *fingerprint, uint64_t address);
