/* A hash table whose keys are byte strings. It numbers the distinct keys from 0, in the order in
 * which they are added, and stores one 64-bit value with each. A zeroed table is empty. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { INTERN_FAILED = -1 };

struct interned {
    void *key; /* a copy, aligned as by malloc and followed by a zero byte */
    size_t size;
    uint64_t hash;
    uint64_t value; /* for the caller's use; it starts as 0 */
};

struct intern_table {
    struct interned *entries;
    uint32_t *buckets; /* 2 * room of them, each an entry's number plus one, or 0 */
    uint32_t count;
    size_t bytes;   /* an estimate of the memory that the table uses */
    bool is_closed; /* if set, adding a new key fails as if memory had run out */
    uint32_t room;
};

/* Adds a key unless the table has it. Returns the key's number, or INTERN_FAILED if there is no
 * memory or the table is closed. */
int32_t intern(struct intern_table *table, const void *key, size_t size);
/* Returns the entry for a key, or NULL if the table does not have it. */
struct interned *intern_find(const struct intern_table *table, const void *key, size_t size);
void intern_free(struct intern_table *table);

/* Like intern, but returns the key's number plus one, and 0 on failure. */
static inline uint32_t intern_id(struct intern_table *table, const void *key, size_t size)
{
    return (uint32_t)(intern(table, key, size) + 1);
}
