/* The rule cache. Interrupted PCs are many and seldom repeat, so they are kept apart from return
 * addresses, which they would evict. Each kind is kept in two forms: compact, and whole sites. */
#pragma once

#include "walk/site.h"
#include "walk/slots.h"

/* Indexed by whether the position is exact. */
extern struct slots cache_compact[2] __attribute__((visibility("hidden")));

bool cache_find(struct position position, struct site *site);
/* A sampler's walks are far apart, so each of their lookups waits for memory twice. After this,
 * finding one return address starts to fetch another, which came a few frames later. */
void cache_expect(uint64_t pc, uint64_t later_pc);

/* To insert, take the generation before looking in the registry. The site is dropped if the code
 * around it has been registered or removed since. */
uint64_t cache_generation(struct position position);
void cache_insert(struct position position, uint64_t generation, const struct site *site);

/* After the registry has changed. On return, no rule from before is left or can arrive. */
void cache_invalidate(uint64_t start, uint64_t size);
