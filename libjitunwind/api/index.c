/* Loads here are relaxed, because writers hold a lock. Stores are releases, which pair with the
 * readers' acquires in registry/registry.c. */
#include "api/index.h"

#include "registry/readers.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <sys/mman.h>

enum { LARGE_RANGE = 1 << 16 };

typedef _Atomic(struct record *) record_link;

typedef _Atomic(struct index_leaf *) leaf_link;

/* The leaf that became empty last is kept as a spare, since code often comes and goes in one
 * place. */
static leaf_link *spare;
static struct index_leaf *retired;

static struct record *follow(record_link *from)
{
    return atomic_load_explicit(from, memory_order_relaxed);
}

static void publish(record_link *at, struct record *record)
{
    /* Model: publish_release. */
    atomic_store_explicit(at, record, memory_order_release);
}

/* Returns the link to the first record in a granule that ends after an address. */
static record_link *link_reaching(record_link *cell, uint64_t address)
{
    while (follow(cell) && record_end(follow(cell)) <= address)
        cell = &follow(cell)->next;
    return cell;
}

struct span {
    enum index_kind kind;
    uint64_t first;
    uint64_t last;
};

static struct span span_in(enum index_kind kind, const struct record *record)
{
    unsigned bits = index_granule_bits(kind);
    return (struct span){kind, record->start >> bits, (record_end(record) - 1) >> bits};
}

static struct span own_span(const struct record *record)
{
    return span_in(record->size < LARGE_RANGE ? INDEX_SMALL : INDEX_LARGE, record);
}

static bool overlaps(enum index_kind kind, const struct record *record)
{
    struct span span = span_in(kind, record);
    for (uint64_t granule = span.first; granule <= span.last; granule++) {
        record_link *cell = index_cell(kind, granule);
        if (!cell) {
            granule |= RADIX_FANOUT - 1; /* skips the rest of the absent leaf */
            continue;
        }
        const struct record *other = follow(link_reaching(cell, record->start));
        if (other && other->start < record_end(record))
            return true;
    }
    return false;
}

/* Most of a node stays empty, so the pages that calloc has cleared are given back. A mapping of our
 * own would hide the records from leak checkers. Returns NULL on failure. */
static void *allocate_node(size_t size)
{
    void *node = calloc(1, size);
    uintptr_t page = getauxval(AT_PAGESZ);
    uintptr_t first = ((uintptr_t)node + page - 1) & -page;
    uintptr_t end = ((uintptr_t)node + size) & -page;
    if (node && first < end)
        (void)madvise((void *)first, end - first, MADV_DONTNEED);
    return node;
}

static bool make_leaf(enum index_kind kind, uint64_t number)
{
    _Atomic(struct index_branch *) *to_branch =
        &registry_indexes[kind].branches[number >> RADIX_BITS];
    struct index_branch *branch = atomic_load_explicit(to_branch, memory_order_relaxed);
    if (!branch) {
        branch = allocate_node(sizeof *branch);
        if (!branch)
            return false;
        /* Model: publish_release. */
        atomic_store_explicit(to_branch, branch, memory_order_release);
    }
    leaf_link *to_leaf = &branch->leaves[number % RADIX_FANOUT];
    if (atomic_load_explicit(to_leaf, memory_order_relaxed))
        return true;
    struct index_leaf *leaf = allocate_node(sizeof *leaf);
    /* Model: publish_release. */
    atomic_store_explicit(to_leaf, leaf, memory_order_release);
    return leaf != NULL;
}

static leaf_link *link_to_leaf(enum index_kind kind, uint64_t number)
{
    struct index_branch *branch = atomic_load_explicit(
        &registry_indexes[kind].branches[number >> RADIX_BITS], memory_order_relaxed);
    return &branch->leaves[number % RADIX_FANOUT];
}

static struct index_leaf *leaf_at(leaf_link *from)
{
    return atomic_load_explicit(from, memory_order_relaxed);
}

/* Makes a newly empty leaf the spare, and retires the old spare if it is still empty. Leaves must
 * be freed, because a runtime may move through gigabytes of addresses and never return to them. */
static void replace_spare(leaf_link *emptied)
{
    struct index_leaf *leaf = spare && spare != emptied ? leaf_at(spare) : NULL;
    if (leaf && leaf->record_count == 0) {
        /* Model: publish_release. */
        atomic_store_explicit(spare, NULL, memory_order_release);
        leaf->retired_epoch = readers_close_epoch();
        leaf->next_retired = retired;
        retired = leaf;
    }
    spare = emptied;
}

void index_free_retired(void)
{
    uint64_t oldest = retired ? readers_oldest_epoch() : 0;
    for (struct index_leaf **at = &retired; *at;) {
        struct index_leaf *leaf = *at;
        if (leaf->retired_epoch < oldest) {
            *at = leaf->next_retired;
            free(leaf);
        } else {
            at = &leaf->next_retired;
        }
    }
}

/* Returns the link that points to a record, or would point to it, in one of its granules. */
static record_link *place_in(struct span span, uint64_t granule, const struct record *record)
{
    return link_reaching(index_cell(span.kind, granule), record->start);
}

int index_insert(struct record *record)
{
    if (overlaps(INDEX_SMALL, record) || overlaps(INDEX_LARGE, record))
        return -EEXIST;
    struct span span = own_span(record);
    for (uint64_t leaf = span.first >> RADIX_BITS; leaf <= span.last >> RADIX_BITS; leaf++) {
        if (!make_leaf(span.kind, leaf))
            return -ENOMEM;
    }
    for (uint64_t leaf = span.first >> RADIX_BITS; leaf <= span.last >> RADIX_BITS; leaf++)
        leaf_at(link_to_leaf(span.kind, leaf))->record_count++;
    atomic_init(&record->next, follow(place_in(span, span.last, record)));
    for (uint64_t granule = span.first; granule <= span.last; granule++)
        publish(place_in(span, granule, record), record);
    return 0;
}

void index_remove(const struct record *record)
{
    struct span span = own_span(record);
    for (uint64_t granule = span.first; granule <= span.last; granule++) {
        record_link *place = place_in(span, granule, record);
        publish(place, granule == span.last ? follow(&follow(place)->next) : NULL);
    }
    for (uint64_t number = span.first >> RADIX_BITS; number <= span.last >> RADIX_BITS; number++) {
        leaf_link *leaf = link_to_leaf(span.kind, number);
        if (--leaf_at(leaf)->record_count == 0)
            replace_spare(leaf);
    }
}
