/* Looks up an address in the registry's indexes. Every load here is an acquire. It pairs with the
 * release by which a writer published a node or a record, after filling it in. */
#include "registry/registry.h"

struct index registry_indexes[INDEX_KINDS];

_Atomic(struct record *) *index_cell(enum index_kind kind, uint64_t granule)
{
    /* Model: find_acquire. */
    struct index_branch *branch = atomic_load_explicit(
        &registry_indexes[kind].branches[granule >> (2 * RADIX_BITS)], memory_order_acquire);
    if (!branch)
        return NULL;
    /* Model: find_acquire. */
    struct index_leaf *leaf = atomic_load_explicit(
        &branch->leaves[(granule >> RADIX_BITS) % RADIX_FANOUT], memory_order_acquire);
    return leaf ? &leaf->cells[granule % RADIX_FANOUT] : NULL;
}

static const struct record *index_find(enum index_kind kind, uint64_t address)
{
    _Atomic(struct record *) *link = index_cell(kind, address >> index_granule_bits(kind));
    if (!link)
        return NULL;
    /* Model: find_acquire. */
    struct record *record = atomic_load_explicit(link, memory_order_acquire);
    while (record && record_end(record) <= address)
        /* Model: find_acquire. */
        record = atomic_load_explicit(&record->next, memory_order_acquire);
    return record && record->start <= address ? record : NULL;
}

const struct record *registry_find(uint64_t address)
{
    if (address >> ADDRESS_BITS)
        return NULL;
    const struct record *record = index_find(INDEX_SMALL, address);
    return record ? record : index_find(INDEX_LARGE, address);
}
