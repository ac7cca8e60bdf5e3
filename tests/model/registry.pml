/* A record is published, found, removed and freed: api/index.c, registry/registry.c and
 * registry/readers.c. No reader may use it while it is being filled in or freed. */
#define LOCATIONS 4
#define LINK 0
#define RECORD 1
#define EPOCH 2
#define SLOT 3
#define FREE 0

mtype = { nothing, publish_release, find_acquire, epoch_release, writer_fence, reader_fence,
          leave_release, have_left_acquire };
#include "memory.pml"

active proctype writer() {
    byte closed, held;
    use(RECORD);
    store(LINK, 1, BARRIER(publish_release));
    store(LINK, 0, BARRIER(publish_release));
    update(EPOCH, closed, true, closed + 1, RELAXED, BARRIER(epoch_release));
    full_fence(BARRIER(writer_fence));
    load(SLOT, held, BARRIER(have_left_acquire));
    if
    :: held == FREE || held > closed + 1 -> use(RECORD)
    :: else
    fi
}

/* A slot holds the epoch plus one, as epochs start from one in the source. */
active proctype reader() {
    byte epoch, before, link;
    load(EPOCH, epoch, RELAXED);
    update(SLOT, before, before == FREE, epoch + 1, RELAXED, RELAXED);
    full_fence(BARRIER(reader_fence));
    load(LINK, link, BARRIER(find_acquire));
    if
    :: link -> use(RECORD)
    :: else
    fi;
    store(SLOT, FREE, BARRIER(leave_release))
}
