/* The profiling API's callbacks will not do: they carry no numbers, and a background collection
 * finishes twice if it began with one of the young generations. */
#include "agent/runtimes/clr/collections.h"

#include <stdatomic.h>

enum { OLDEST_GENERATION = 2 };

static _Atomic uint32_t last_started;
static _Atomic uint32_t last_finished;
static _Atomic uint32_t last_full_finished;

/* A background collection ends after later ones. */
static void raise_to(_Atomic uint32_t *latest, uint32_t number)
{
    uint32_t known = *latest;
    while (known < number && !atomic_compare_exchange_weak(latest, &known, number))
        continue;
}

void collections_note_start(uint32_t number)
{
    raise_to(&last_started, number);
}

void collections_note_end(uint32_t number, uint32_t generation)
{
    if (number > last_started) /* it began before the event session, and so before any sample */
        return;
    raise_to(&last_finished, number);
    if (generation >= OLDEST_GENERATION)
        raise_to(&last_full_finished, number);
}

struct heap_birth collections_birth(bool is_old)
{
    return (struct heap_birth){last_started, is_old};
}

struct collections_done collections_done(void)
{
    return (struct collections_done){last_finished, last_full_finished};
}
