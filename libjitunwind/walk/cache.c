/* Inserts and invalidates cached rules. The hard case is a walk that derives a rule from code that
 * is being replaced, and inserts it after the invalidation has passed.
 *
 * To prevent that, the address space is divided into stripes, and each stripe has a generation
 * count.
 * - An insertion reserves its slot, checks that the generation is unchanged, and commits.
 * - An invalidation advances the generation, and then clears slots and reservations.
 *
 * Each has a full fence after its first step. So either the check fails or the reservation is
 * cleared, and a stale rule is never visible afterwards. An insertion also marks its stripe before
 * its fence, so that invalidating code which no walk has met needs no clearing. */
#include "walk/cache.h"

#include "base/huge_pages.h"
#include "registry/registry.h"

enum {
    STRIPE_BITS = 12,
    STRIPE_COUNT = 4096,
    MARK_COUNT = 1 << 18,
    MARKS_IN_WORD = 64,
    SITE_WORDS = sizeof(struct site) / WORD_SIZE,
    RETURN_SET_BITS = 12,
    EXACT_SET_BITS = 10,
    RETURN_SITES = SET_WAYS << RETURN_SET_BITS,
    SITES = RETURN_SITES + (SET_WAYS << EXACT_SET_BITS),
    PAYLOAD_ONLY_FULL = 1,
    PAYLOAD_ALSO_COMPACT = 2,
};

_Static_assert(BELOW_SHIFT + BELOW_BITS == KEY_SHIFT + WAY_BITS + COMPACT_SET_BITS,
               "a rule fills a payload");

struct full_site {
    _Atomic uint64_t header;
    _Atomic uint64_t words[SITE_WORDS];
};

_Alignas(64) slot_word cache_compact_words[2][COMPACT_SLOTS];
_Alignas(64) struct description cache_descriptions[2][COMPACT_SLOTS];
static _Alignas(64) slot_word site_words[SITES];
static struct full_site sites[SITES];
static _Atomic uint64_t generations[STRIPE_COUNT];
/* One bit for each stripe that has had an insertion. Relaxed: the fences order these. */
static _Atomic uint64_t marks[MARK_COUNT / MARKS_IN_WORD];

void cache_start(void)
{
    huge_pages_avoid(cache_compact_words, sizeof cache_compact_words);
    huge_pages_avoid(cache_descriptions, sizeof cache_descriptions);
    huge_pages_avoid(sites, sizeof sites);
}

static struct slots site_slots(bool exact)
{
    return exact ? (struct slots){site_words + RETURN_SITES, EXACT_SET_BITS}
                 : (struct slots){site_words, RETURN_SET_BITS};
}

static struct full_site *site_at(bool exact, size_t index)
{
    return &sites[(exact ? RETURN_SITES : 0) + index];
}

static _Atomic uint64_t *mark_word(uint64_t stripe)
{
    return &marks[stripe % MARK_COUNT / MARKS_IN_WORD];
}

static bool is_marked(uint64_t stripe)
{
    return atomic_load_explicit(mark_word(stripe), memory_order_relaxed) >> stripe % MARKS_IN_WORD &
           1;
}

bool cache_find(struct position position, struct site *site)
{
    struct slots slots = site_slots(position.exact);
    struct found_slot found = position.exact ? slots_find(site_slots(true), position.pc)
                                             : slots_find(site_slots(false), position.pc);
    if (!found.word)
        return false;
    struct full_site *full = site_at(position.exact, found.index);
    uint64_t header = cache_begin_read(&full->header);
#pragma GCC unroll 32
    for (size_t i = 0; i < SITE_WORDS; i++) {
        uint64_t word = atomic_load_explicit(&full->words[i], memory_order_relaxed);
        memcpy((uint8_t *)site + i * WORD_SIZE, &word, WORD_SIZE);
    }
    return slots_peek(slots, found.index) == found.word && cache_end_read(&full->header, header);
}

bool cache_has_only_full(uint64_t pc)
{
    return slots_search(site_slots(false), pc).word & PAYLOAD_ONLY_FULL;
}

/* Takes the sequence lock, or returns false if another writer has it. *version gets the next
 * version, shifted to its place in the header. */
static bool lock_data(_Atomic uint64_t *header, uint64_t *version)
{
    /* Acquire: the previous writer's stores come before ours. Model: claim_acquire. */
    uint64_t before = atomic_fetch_or_explicit(header, BEING_WRITTEN, memory_order_acquire);
    /* Pairs with the fence in cache_end_read. Model: write_fence. */
    atomic_thread_fence(memory_order_release);
    *version = ((before >> VERSION_SHIFT) + 1) << VERSION_SHIFT & ~BEING_WRITTEN;
    return !(before & BEING_WRITTEN);
}

static void unlock_data(_Atomic uint64_t *header, uint64_t value)
{
    /* Release: pairs with cache_begin_read and lock_data. Model: finish_release. */
    atomic_store_explicit(header, value, memory_order_release);
}

uint64_t cache_generation(struct position position)
{
    /* Acquire: whoever sees a new generation also sees the change to the registry that preceded it.
     * Model: generation_acquire. */
    return atomic_load_explicit(
        &generations[(position_address(position) >> STRIPE_BITS) % STRIPE_COUNT],
        memory_order_acquire);
}

struct insertion {
    struct position position;
    uint64_t generation;
    uint32_t ticket;
    uint32_t random_bits;
    uint32_t ahead; /* PAYLOAD_AHEAD, or 0 */
    enum placement placement;
};

static ALWAYS_INLINE void fill_slot(const struct insertion *insertion, struct slots slots,
                                    size_t index, uint32_t payload)
{
    uint64_t stripe = position_address(insertion->position) >> STRIPE_BITS;
    if (!is_marked(stripe))
        atomic_fetch_or_explicit(mark_word(stripe), UINT64_C(1) << stripe % MARKS_IN_WORD,
                                 memory_order_relaxed);
    uint64_t mark = slots_reserve(slots, index, insertion->position.pc, insertion->ticket);
    /* Orders the mark and the reservation before the check. Model: insert_fence. */
    atomic_thread_fence(memory_order_seq_cst);
    bool is_current = cache_generation(insertion->position) == insertion->generation;
    slots_commit(slots, index, mark, is_current ? payload | insertion->ahead : 0);
}

static NOINLINE void insert_full(struct insertion *insertion, const struct site *site)
{
    struct slots slots = site_slots(insertion->position.exact);
    size_t index =
        slots_choose(slots, insertion->position.pc, insertion->random_bits, &insertion->placement);
    struct full_site *full = site_at(insertion->position.exact, index);
    uint64_t version;
    if (!lock_data(&full->header, &version))
        return;
    for (size_t i = 0; i < SITE_WORDS; i++) {
        uint64_t word;
        memcpy(&word, (const uint8_t *)site + i * WORD_SIZE, WORD_SIZE);
        atomic_store_explicit(&full->words[i], word, memory_order_relaxed);
    }
    fill_slot(insertion, slots, index, site->compact ? PAYLOAD_ALSO_COMPACT : PAYLOAD_ONLY_FULL);
    unlock_data(&full->header, version);
}

static void insert_compact(struct insertion *insertion, const struct site *site, bool is_described)
{
    struct position position = insertion->position;
    struct slots slots = cache_compact(position.exact);
    size_t index = slots_choose(slots, position.pc, insertion->random_bits, &insertion->placement);
    struct description *description = &cache_descriptions[position.exact][index];
    /* If the new entry replaces one for the same address, it must have a description if that one
     * had. */
    is_described |=
        insertion->placement == PLACED_OVER_SAME && slots_peek(slots, index) & COMPACT_DESCRIBED;
    uint64_t version;
    if (!is_described || !lock_data(&description->header, &version))
        return fill_slot(insertion, slots, index, site->compact);
    atomic_store_explicit(&description->cookie, site->cookie, memory_order_relaxed);
    fill_slot(insertion, slots, index, site->compact | compact_source_bits(site->source));
    unlock_data(&description->header, version | site->function);
}

enum placement cache_insert(const struct site_request *request, uint64_t generation,
                            const struct site *site, uint32_t ticket, uint32_t random_bits)
{
    struct insertion insertion = {
        request->position, generation, ticket, random_bits, request->is_ahead ? PAYLOAD_AHEAD : 0,
        PLACED_IN_EMPTY};
    if (request->position.pc >> ADDRESS_BITS)
        return PLACED_IN_EMPTY;
    if (!site->compact || request->need == NEED_FULL)
        insert_full(&insertion, site);
    if (site->compact)
        insert_compact(&insertion, site, request->need == NEED_DESCRIBED);
    return insertion.placement;
}

void cache_invalidate(uint64_t start, uint64_t size)
{
    uint64_t last = start + size - 1;
    uint64_t stripes = (last >> STRIPE_BITS) - (start >> STRIPE_BITS) + 1;
    for (uint64_t i = 0; i < stripes && i < STRIPE_COUNT; i++)
        /* Release: pairs with cache_generation. Model: generation_release. */
        atomic_fetch_add_explicit(&generations[((start >> STRIPE_BITS) + i) % STRIPE_COUNT], 1,
                                  memory_order_release);
    /* Orders the new generation before the clearing. Model: invalidate_fence. */
    atomic_thread_fence(memory_order_seq_cst);
    bool was_walked = false;
    for (uint64_t i = 0; i < stripes && !was_walked; i++)
        was_walked = is_marked((start >> STRIPE_BITS) + i);
    for (unsigned exact = 0; was_walked && exact <= 1; exact++) {
        /* A return address belongs to the call before it, so its range is shifted by one. */
        slots_clear(cache_compact(exact), start + !exact, last + !exact);
        slots_clear(site_slots(exact), start + !exact, last + !exact);
    }
}
