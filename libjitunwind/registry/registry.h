/* The registry of code ranges, as readers see it. Readers take no lock. The writers are in
 * api/register.c and api/index.c.
 *
 * An index divides the address space into granules, and reaches each granule's cell through a radix
 * tree of fixed depth. A cell points to the first record that touches its granule. A record points
 * to the next record that touches its own last granule. So a lookup takes a bounded number of
 * steps, and a writer changes single pointers and never copies. Large ranges have a second index
 * with larger granules, so that they fill few cells. */
#pragma once

#include "formats/eh_frame.h"
#include "host.h"

#include <stdatomic.h>

enum {
    ADDRESS_BITS = 48,
    RADIX_BITS = 13,
    RADIX_FANOUT = 1 << RADIX_BITS,
    SMALL_GRANULE_BITS = ADDRESS_BITS - 3 * RADIX_BITS,
    LARGE_GRANULE_BITS = 18,
};

/* One registered method or table. Once it is published, readers see only `next` change. */
struct record {
    _Atomic(struct record *) next;
    uint64_t start;
    uint32_t size;
    uint32_t info_size; /* for a table, its number of entries */
    uint64_t info_address;
    uint64_t base;
    uint64_t cookie;
    struct record *next_retired; /* only writers use this field and the next */
    uint64_t retired_epoch;
    uint32_t fde_count;     /* the length of its index of FDEs, or 0 */
    uint16_t call_map_size; /* 0 if it has none */
    uint8_t stack_register; /* see JITUNWIND_CODE_STACK_REGISTER; 0 if it has none */
    uint8_t format : 6;
    bool is_table : 1;
    bool is_root : 1;
    /* For a method, this holds the index of FDEs, the map of calls and the unwind information. The
     * name comes last. The map has a bit for each position in the code, which is set if a call
     * ended there when the method was registered. With it, a cache miss can confirm a return
     * address without reading code that may have been unmapped. */
    _Alignas(struct fde_index_entry) uint8_t data[];
};

struct index_leaf {
    _Atomic(struct record *) cells[RADIX_FANOUT];
    size_t record_count; /* only writers use this field and the rest */
    struct index_leaf *next_retired;
    uint64_t retired_epoch;
};

struct index_branch {
    _Atomic(struct index_leaf *) leaves[RADIX_FANOUT];
};

/* The root of a radix tree. Branches are never freed. Empty leaves are freed by epoch, as records
 * are. */
struct index {
    _Atomic(struct index_branch *) branches[RADIX_FANOUT];
};

enum index_kind { INDEX_SMALL, INDEX_LARGE, INDEX_KINDS };

extern struct index registry_indexes[INDEX_KINDS];

static inline unsigned index_granule_bits(enum index_kind kind)
{
    return kind == INDEX_SMALL ? SMALL_GRANULE_BITS : LARGE_GRANULE_BITS;
}

/* Returns a granule's cell, or NULL if its leaf does not exist. */
_Atomic(struct record *) *index_cell(enum index_kind kind, uint64_t granule);

/* Returns the record that holds an address, or NULL. The caller must have called readers_enter, or
 * hold the writers' lock. */
const struct record *registry_find(uint64_t address);

static inline uint64_t record_end(const struct record *record)
{
    return record->start + record->size;
}

static inline size_t record_call_map_offset(const struct record *record)
{
    return record->fde_count * sizeof(struct fde_index_entry);
}

static inline size_t record_info_offset(const struct record *record)
{
    return record_call_map_offset(record) + record->call_map_size;
}

static inline size_t record_name_offset(const struct record *record)
{
    return record_info_offset(record) + (record->is_table ? 0 : record->info_size);
}

static inline const char *record_name(const struct record *record)
{
    return (const char *)record->data + record_name_offset(record);
}

/* Returns the bit in a map of calls for a call that ends this many bytes into the code. */
static inline uint64_t call_map_bit(uint64_t distance)
{
    return (distance - 1) / HOST_CODE_ALIGNMENT;
}

/* A result of false proves nothing, since a record may have no map. */
bool record_has_call_ending_at(const struct record *record, uint64_t address);

/* Borrows a table, so that `reader` may read its range directly. jitunwind_unregister then waits
 * for this slot. Returns false if the table has just been removed. */
bool record_borrow_table(const struct record *table, int slot, struct reader *reader);

/* Describes the function at an address. For a table, the unwind data is read through info. For a
 * method, info is set to read the record's copy. Returns false between a table's entries. */
bool record_function(const struct record *record, struct reader *info, uint64_t address,
                     struct function *function);
