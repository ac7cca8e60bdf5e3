/* The data beside a cache slot is written by two threads, and read by one: walk/cache.c.
 * A reader that accepts the data must have read the words of its header's version. */
#define LOCATIONS 3
#define PAYLOAD 0
#define WORD 1
#define ORDER 2 /* stands for the order of the two writers' stores */
#define BEING_WRITTEN 9

mtype = { nothing, claim_acquire, write_fence, finish_release, read_acquire, read_fence };
#include "memory.pml"

inline write(turn) {
    update(PAYLOAD, before, before != BEING_WRITTEN, BEING_WRITTEN, BARRIER(claim_acquire), RELAXED);
    if
    :: before != BEING_WRITTEN ->
        release_fence(BARRIER(write_fence));
        use(ORDER);
        store(WORD, turn, RELAXED);
        store(PAYLOAD, turn, BARRIER(finish_release))
    :: else
    fi
}

active proctype write_first() {
    byte before, word, after;
    write(1);
    load(PAYLOAD, before, BARRIER(read_acquire));
    load(WORD, word, RELAXED);
    acquire_fence(BARRIER(read_fence));
    load(PAYLOAD, after, RELAXED);
    assert(before == BEING_WRITTEN || before != after || word == before)
}

active proctype write_second() {
    byte before;
    write(2)
}
