/* Numbers distinct byte strings from 0, in order of arrival, each with a word of the caller's.
 * Start from {0}. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { INTERN_FAILED = -1 };

struct interned {
    void *key; /* aligned as by malloc, and followed by a zero byte */
    size_t size;
    uint64_t hash;
    uint64_t value; /* starts as zero */
};

struct intern_table {
    struct interned *entries;
    uint32_t *buckets; /* an entry's number plus one; there are twice as many as there is room */
    uint32_t count;
    size_t bytes;   /* about what it takes, in all */
    bool is_closed; /* it refuses new keys, as if memory had run out */
    uint32_t room;
};

/* Returns the key's number, or INTERN_FAILED if there is no memory. */
int32_t intern(struct intern_table *table, const void *key, size_t size);
/* Returns the entry for a key, or NULL if the table does not have it. */
struct interned *intern_find(const struct intern_table *table, const void *key, size_t size);
void intern_free(struct intern_table *table);

/* Its number plus one, or 0. */
static inline uint32_t intern_id(struct intern_table *table, const void *key, size_t size)
{
    return (uint32_t)(intern(table, key, size) + 1);
}
