/* A fingerprint is a hash of the bytes that a rule was derived from, with their addresses. Code
 * that is not registered can change without notice, so its cached rule is used only while those
 * bytes still have the same hash. */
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
    uint64_t extents[FINGERPRINT_EXTENTS]; /* ranges packed by extent_of; 0 if unused */
    uint64_t hash;                         /* the sum of fingerprint_hash over those ranges */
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

/* Hashes a copy of the bytes at an address. If a range is split at any multiple of
 * FINGERPRINT_BLOCK, the hashes of the parts add up to the hash of the whole. */
uint64_t fingerprint_hash(uint64_t address, const void *bytes, size_t size);

/* Adds a range that the fingerprint does not cover yet. Returns false if there is no room. */
bool fingerprint_add(struct fingerprint *fingerprint, uint64_t address, const void *bytes,
                     size_t size);
bool fingerprint_covers(const struct fingerprint *fingerprint, uint64_t address);
