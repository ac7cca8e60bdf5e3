/* The registered ranges, as readers see them. control/ holds the writers.
 *
 * An index divides the address space into granules, and reaches each one's cell through a radix
 * tree of fixed depth. A cell points to the first record that touches its granule, and a record
 * points to the next one that touches its own last granule. So a lookup takes a bounded number of
 * steps, and a writer changes single pointers and never copies. Large ranges have an index of
 * their own with larger granules, so that they fill few cells. */
#pragma once

#include <jitunwind.h>
#include <stdatomic.h>
#include <stdbool.h>

enum {
    ADDRESS_BITS = 48,
    RADIX_BITS = 13,
    RADIX_FANOUT = 1 << RADIX_BITS,
    SMALL_GRANULE_BITS = ADDRESS_BITS - 3 * RADIX_BITS,
    LARGE_GRANULE_BITS = 18,
};

/* Immutable once published, apart from next. */
struct record {
    _Atomic(struct record *) next;
    uint64_t start;
    uint32_t size;
    uint32_t info_size; /* for a table, its number of entries */
    uint64_t info_address;
    uint64_t base;
    uint64_t cookie;
    struct record *next_retired; /* the writers' */
    uint64_t retired_epoch;
    uint8_t format;
    bool is_table;
    uint8_t data[]; /* a method's info, then the name */
};

struct index_leaf {
    _Atomic(struct record *) cells[RADIX_FANOUT];
    size_t record_count; /* the rest is the writers' */
    struct index_leaf *next_retired;
    uint64_t retired_epoch;
};

struct index_branch {
    _Atomic(struct index_leaf *) leaves[RADIX_FANOUT];
};

/* Branches are never freed. Empty leaves are, as records are. */
struct index {
    _Atomic(struct index_branch *) branches[RADIX_FANOUT];
};

enum index_kind { INDEX_SMALL, INDEX_LARGE, INDEX_KINDS };

extern struct index registry_indexes[INDEX_KINDS];

static inline unsigned index_granule_bits(enum index_kind kind)
{
    return kind == INDEX_SMALL ? SMALL_GRANULE_BITS : LARGE_GRANULE_BITS;
}

/* NULL if no record is near. */
_Atomic(struct record *) *index_cell(enum index_kind kind, uint64_t granule);

/* The caller is a reader, or holds the writers' lock. */
const struct record *registry_find(uint64_t address);

static inline uint64_t record_end(const struct record *record)
{
    return record->start + record->size;
}

static inline const char *record_name(const struct record *record)
{
    return (const char *)record->data + (record->is_table ? 0 : record->info_size);
}

static inline struct jitunwind_table record_table(const struct record *record)
{
    return (struct jitunwind_table){.format = record->format,
                                    .entries = (const void *)(uintptr_t)record->info_address,
                                    .entry_count = record->info_size,
                                    .base = record->base};
}

int registry_lookup(const void *address, struct jitunwind_code *code, char *name, size_t name_size);
