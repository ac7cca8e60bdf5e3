/* Whether the garbage collector has examined an object since it was allocated. Until then a weak
 * handle says that the object is alive, whether or not anything refers to it. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* When and where an object was allocated. */
struct heap_birth {
    uint32_t last_started;
    bool is_old; /* it is on the large or the pinned heap, which only a full collection examines */
};

/* For the runtime's events, which number the collections. */
void collections_note_start(uint32_t number);
void collections_note_end(uint32_t number, uint32_t generation);

/* Each is the number of the latest such collection to have finished. */
struct collections_done {
    uint32_t any;
    uint32_t full;
};

struct heap_birth collections_birth(bool is_old);
/* Ask before looking at the handles, or a collection could finish in between. */
struct collections_done collections_done(void);

static inline bool collections_have_examined(struct collections_done done, struct heap_birth birth)
{
    return (birth.is_old ? done.full : done.any) > birth.last_started;
}
