/* Finds a site in the cache, and checks that it is still valid. */
#include "walk/site.h"

#include "walk/cache.h"
#include "walk/libraries.h"

static bool fingerprint_matches_directly(const struct fingerprint *fingerprint,
                                         struct budget *budget)
{
    uint64_t hash = 0;
    for (int i = 0; i < FINGERPRINT_EXTENTS && fingerprint->extents[i]; i++) {
        uint64_t start = extent_start(fingerprint->extents[i]);
        uint64_t size = extent_size(fingerprint->extents[i]);
        if (!budget_spend(budget, (uint32_t)(size / HASHED_PER_UNIT)))
            return false;
        hash += fingerprint_hash(start, memory_at(start), size);
    }
    return hash == fingerprint->hash;
}

bool site_check_fingerprint(const struct site *site, struct walk_state *state)
{
    uint8_t bytes[LARGEST_EXTENT];
    uint64_t hash = 0;
    for (int i = 0; i < FINGERPRINT_EXTENTS && site->fingerprint.extents[i]; i++) {
        uint64_t start = extent_start(site->fingerprint.extents[i]);
        uint64_t size = extent_size(site->fingerprint.extents[i]);
        uint32_t cost = COST_KERNEL_READ + (uint32_t)(size / HASHED_PER_UNIT);
        if (walk_code_budget(state) < (int32_t)cost)
            return false;
        walk_spend(state, cost, true);
        if (!memory_read_checked(start, bytes, size))
            return false;
        hash += fingerprint_hash(start, bytes, size);
    }
    if (hash == site->fingerprint.hash)
        state->fingerprint = hash;
    return hash == site->fingerprint.hash;
}

enum site_status site_find(const struct site_request *request, struct walk_state *state,
                           struct site *site)
{
    /* A caller that wants the compact form comes here only if that has been evicted. Reporting a
     * miss puts it back. */
    if (!cache_find(request->position, site) || (request->need != NEED_FULL && site->compact))
        return SITE_ABSENT;
    if (site->identity.extent && !libraries_is_loaded(state, site->identity))
        return SITE_CHANGED;
    if (!site->fingerprint.extents[0] || site->fingerprint.hash == state->fingerprint)
        return SITE_FOUND;
    if (!(site->flags & SITE_HASHES_LIBRARY) || !request->is_live)
        return SITE_UNCHECKED;
    if (!fingerprint_matches_directly(&site->fingerprint, &state->budget))
        return SITE_CHANGED;
    state->fingerprint = site->fingerprint.hash;
    return SITE_FOUND;
}
