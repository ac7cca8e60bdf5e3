#include "base/intern.h"

#include <stdlib.h>
#include <string.h>

enum { FIRST_ROOM = 64, MOST_ROOM = 1 << 29, BYTES_BESIDE_KEY = 80 };

static uint64_t mix(uint64_t hash, uint64_t word)
{
    const uint64_t golden_ratio = 0x9e3779b97f4a7c15;
    hash = (hash ^ word) * golden_ratio;
    return hash ^ hash >> 32;
}

static uint64_t hash_bytes(const uint8_t *bytes, size_t size)
{
    uint64_t hash = size;
    uint64_t word;
    for (; size >= sizeof word; size -= sizeof word, bytes += sizeof word) {
        memcpy(&word, bytes, sizeof word);
        hash = mix(hash, word);
    }
    for (word = 0; size > 0; size--)
        word = word << 8 | *bytes++;
    return mix(hash, word);
}

/* Returns the key's bucket, or the empty one where it belongs. The table uses linear probing and is
 * at most half full, so the search ends. */
static uint32_t *find_bucket(const struct intern_table *table, const struct interned *wanted)
{
    for (uint64_t place = wanted->hash;; place++) {
        uint32_t *bucket = &table->buckets[place & (2 * table->room - 1)];
        if (*bucket == 0)
            return bucket;
        const struct interned *entry = &table->entries[*bucket - 1];
        if (entry->hash == wanted->hash && entry->size == wanted->size &&
            memcmp(entry->key, wanted->key, wanted->size) == 0)
            return bucket;
    }
}

static bool grow(struct intern_table *table)
{
    uint32_t room = table->room ? 2 * table->room : FIRST_ROOM;
    uint32_t *buckets = room <= MOST_ROOM ? calloc((size_t)2 * room, sizeof *buckets) : NULL;
    struct interned *entries = buckets ? realloc(table->entries, room * sizeof *entries) : NULL;
    if (!entries) {
        free(buckets);
        return false;
    }
    free(table->buckets);
    table->entries = entries;
    table->buckets = buckets;
    table->room = room;
    for (uint32_t number = 0; number < table->count; number++)
        *find_bucket(table, &entries[number]) = number + 1;
    return true;
}

int32_t intern(struct intern_table *table, const void *key, size_t size)
{
    struct interned entry = {(void *)key, size, hash_bytes(key, size), 0};
    if (table->count == table->room && !grow(table))
        return INTERN_FAILED;
    uint32_t *bucket = find_bucket(table, &entry);
    if (*bucket == 0) {
        entry.key = table->is_closed ? NULL : calloc(1, size + 1);
        if (!entry.key)
            return INTERN_FAILED;
        memcpy(entry.key, key, size);
        table->entries[table->count++] = entry;
        table->bytes += size + BYTES_BESIDE_KEY;
        *bucket = table->count;
    }
    return (int32_t)*bucket - 1;
}

struct interned *intern_find(const struct intern_table *table, const void *key, size_t size)
{
    const struct interned wanted = {(void *)key, size, hash_bytes(key, size), 0};
    uint32_t bucket = table->count ? *find_bucket(table, &wanted) : 0;
    return bucket ? &table->entries[bucket - 1] : NULL;
}

void intern_free(struct intern_table *table)
{
    for (uint32_t number = 0; number < table->count; number++)
        free(table->entries[number].key);
    free(table->entries);
    free(table->buckets);
    *table = (struct intern_table){0};
}
