#include "os/fingerprint.h"

#include "os/memory.h"

static uint64_t mix(uint64_t hash, uint64_t word)
{
    hash = (hash ^ word) * GOLDEN_RATIO;
    return hash ^ hash >> 32;
}

/* The address sanitizer is off, because the bytes may belong to an object that it knows nothing
 * about. */
__attribute__((no_sanitize("address"))) static uint64_t
hash_block(uint64_t address, const uint8_t *bytes, size_t size)
{
    uint64_t even = address; /* two lanes, so that the multiplications overlap */
    uint64_t odd = size;
    size_t done = 0;
    for (; done + 2 * sizeof even <= size; done += 2 * sizeof even) {
        even = mix(even, memory_word((uintptr_t)bytes + done));
        odd = mix(odd, memory_word((uintptr_t)bytes + done + sizeof even));
    }
    for (; done < size; done++)
        even = mix(even, bytes[done]);
    return mix(mix(0, even), odd);
}

uint64_t fingerprint_hash(uint64_t address, const void *bytes, size_t size)
{
    uint64_t sum = 0;
    for (size_t done = 0, length; done < size; done += length) {
        length = FINGERPRINT_BLOCK - (address + done) % FINGERPRINT_BLOCK;
        length = length < size - done ? length : size - done;
        sum += hash_block(address + done, (const uint8_t *)bytes + done, length);
    }
    return sum;
}

bool fingerprint_covers(const struct fingerprint *fingerprint, uint64_t address)
{
    for (int i = 0; i < FINGERPRINT_EXTENTS; i++) {
        if (address - extent_start(fingerprint->extents[i]) < extent_size(fingerprint->extents[i]))
            return true;
    }
    return false;
}

bool fingerprint_add(struct fingerprint *fingerprint, uint64_t address, const void *bytes,
                     size_t size)
{
    for (int i = 0; i < FINGERPRINT_EXTENTS; i++) {
        uint64_t start = extent_start(fingerprint->extents[i]);
        uint64_t held = extent_size(fingerprint->extents[i]);
        bool comes_after = start + held == address && address % FINGERPRINT_BLOCK == 0;
        bool comes_before = address + size == start && start % FINGERPRINT_BLOCK == 0;
        if ((held == 0 || comes_after || comes_before) && held + size <= LARGEST_EXTENT) {
            fingerprint->extents[i] = extent_of(comes_after ? start : address, held + size);
            fingerprint->hash += fingerprint_hash(address, bytes, size);
            return true;
        }
    }
    return false;
}
