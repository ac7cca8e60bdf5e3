/* A rule is inserted while its code is replaced: walk/cache.c and walk/slots.h. Once both are done,
 * the old rule must not be in the cache. */
#define LOCATIONS 4
#define REGISTRY 0
#define GENERATION 1
#define SLOT 2
#define MARK 3
#define EMPTY 0
#define RESERVED 1
#define OLD_RULE 2

mtype = { nothing, generation_release, generation_acquire, invalidate_fence, insert_fence };
#include "memory.pml"

byte finished;

inline finish() {
    d_step { finished++; assert(finished < 2 || LAST(SLOT).value != OLD_RULE) }
}

active proctype invalidate() {
    byte generation, marked, value, found;
    store(REGISTRY, 1, RELAXED);
    update(GENERATION, generation, true, generation + 1, RELAXED, BARRIER(generation_release));
    full_fence(BARRIER(invalidate_fence));
    load(MARK, marked, RELAXED);
    do
    :: !marked -> break
    :: marked -> load(SLOT, value, RELAXED);
        if
        :: value == EMPTY -> break
        :: else -> update(SLOT, found, found == value, EMPTY, RELAXED, RELAXED)
        fi
    od;
    finish()
}

active proctype insert() {
    byte before, after, version, found;
    load(GENERATION, before, BARRIER(generation_acquire));
    load(REGISTRY, version, RELAXED);
    store(MARK, 1, RELAXED);
    store(SLOT, RESERVED, RELAXED);
    full_fence(BARRIER(insert_fence));
    load(GENERATION, after, BARRIER(generation_acquire));
    update(SLOT, found, found == RESERVED, (before == after -> OLD_RULE + version : EMPTY), RELAXED, RELAXED);
    finish()
}
