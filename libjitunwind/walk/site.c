/* Finding a site in the cache, and checking that it still holds. */
#include "walk/site.h"

#include "walk/cache.h"
#include "walk/libraries.h"

static bool witness_holds_directly(const struct witness *witness, struct budget *budget)
{
    uint64_t hash = 0;
    for (int i = 0; i < WITNESS_EXTENTS && witness->extents[i]; i++) {
        uint64_t start = extent_start(witness->extents[i]);
        uint64_t size = extent_size(witness->extents[i]);
        if (!budget_spend(budget, (uint32_t)(size / HASHED_FOR_A_UNIT)))
            return false;
        hash += witness_hash(start, memory_at(start), size);
    }
    return hash == witness->hash;
}

bool site_check_witness(const struct site *site, struct allowance *allowance)
{
    uint8_t bytes[LARGEST_EXTENT];
    uint64_t hash = 0;
    for (int i = 0; i < WITNESS_EXTENTS && site->witness.extents[i]; i++) {
        uint64_t start = extent_start(site->witness.extents[i]);
        uint64_t size = extent_size(site->witness.extents[i]);
        uint32_t cost = COST_KERNEL_READ + (uint32_t)(size / HASHED_FOR_A_UNIT);
        if (allowance_for_code(allowance) < (int32_t)cost)
            return false;
        allowance_spend(allowance, cost, true);
        if (!memory_read_checked(start, bytes, size))
            return false;
        hash += witness_hash(start, bytes, size);
    }
    if (hash == site->witness.hash)
        allowance->witness = hash;
    return hash == site->witness.hash;
}

enum site_standing site_find(const struct site_request *request, struct allowance *allowance,
                             struct site *site)
{
    /* A caller that wanted the compact form has not found it, and a miss puts it back. */
    if (!cache_find(request->position, site) || (request->need != NEED_WHOLE && site->compact))
        return SITE_ABSENT;
    if (site->identity.extent && !libraries_is_loaded(allowance, site->identity))
        return SITE_CHANGED;
    if (!site->witness.extents[0] || site->witness.hash == allowance->witness)
        return SITE_FOUND;
    if (!(site->flags & SITE_WITNESS_IN_LIBRARY) || !request->is_live)
        return SITE_UNCHECKED;
    if (!witness_holds_directly(&site->witness, &allowance->budget))
        return SITE_CHANGED;
    allowance->witness = site->witness.hash;
    return SITE_FOUND;
}
