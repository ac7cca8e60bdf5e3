/* A table is borrowed while it is removed: registry/record.c, registry/readers.c and
 * api/register.c. Once the writer has stopped waiting, the table's owner may unmap it. */
#define LOCATIONS 3
#define LINK 0
#define TABLE 1
#define BORROWED 2
#define REMOVED 1

mtype = { nothing, writer_fence, borrow_fence, give_back_release, wait_acquire };
#include "memory.pml"

active proctype writer() {
    byte name;
    store(LINK, REMOVED, RELAXED);
    full_fence(BARRIER(writer_fence));
    load(BORROWED, name, BARRIER(wait_acquire));
    if
    :: !name -> use(TABLE)
    :: else
    fi
}

active proctype reader() {
    byte link;
    store(BORROWED, 1, RELAXED);
    full_fence(BARRIER(borrow_fence));
    load(LINK, link, RELAXED);
    if
    :: link != REMOVED -> use(TABLE)
    :: else
    fi;
    store(BORROWED, 0, BARRIER(give_back_release))
}
