/* Every load here is an acquire that pairs with the release by which a writer published a node or
 * a record, after filling it in. */
#include "registry/registry.h"

#include "api/sized.h"
#include "registry/readers.h"

#include <errno.h>
#include <string.h>

struct index registry_indexes[INDEX_KINDS];

_Atomic(struct record *) *index_cell(enum index_kind kind, uint64_t granule)
{
    struct index_branch *branch = atomic_load_explicit(
        &registry_indexes[kind].branches[granule >> (2 * RADIX_BITS)], memory_order_acquire);
    if (!branch)
        return NULL;
    struct index_leaf *leaf = atomic_load_explicit(
        &branch->leaves[(granule >> RADIX_BITS) % RADIX_FANOUT], memory_order_acquire);
    return leaf ? &leaf->cells[granule % RADIX_FANOUT] : NULL;
}

static const struct record *index_find(enum index_kind kind, uint64_t address)
{
    _Atomic(struct record *) *link = index_cell(kind, address >> index_granule_bits(kind));
    if (!link)
        return NULL;
    struct record *record = atomic_load_explicit(link, memory_order_acquire);
    while (record && record_end(record) <= address)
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

static void describe(const struct record *record, struct jitunwind_code *code, char *name,
                     size_t name_size)
{
    size_t length = strlen(record_name(record));
    if (code) {
        const struct jitunwind_code found = {.start = record->start,
                                             .size = record->size,
                                             .cookie = record->cookie,
                                             .name_length = length};
        sized_export(code, &found, sizeof found);
    }
    if (name && name_size > 0) {
        size_t copied = length < name_size ? length : name_size - 1;
        memcpy(name, record_name(record), copied);
        name[copied] = '\0';
    }
}

int registry_lookup(const void *address, struct jitunwind_code *code, char *name, size_t name_size)
{
    if (code && code->struct_size < FIRST_CODE_SIZE)
        return -EINVAL;
    int slot = readers_enter();
    if (slot < 0)
        return -EAGAIN;
    const struct record *record = registry_find((uintptr_t)address);
    if (record)
        describe(record, code, name, name_size);
    readers_leave(slot);
    return record ? 0 : -ENOENT;
}
