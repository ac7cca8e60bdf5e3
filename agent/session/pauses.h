/* The times for which the garbage collector stopped the application, on their way from the
 * runtime's callbacks to the worker. One thread at a time adds to the ring, and the worker takes.
 */
#pragma once

#include <semaphore.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

enum { MOST_WAITING_PAUSES = 2048 };

/* In nanoseconds, by the monotonic clock. */
struct gc_pause {
    int64_t start;
    int64_t end;
};

struct pause_ring {
    _Atomic uint32_t added;
    _Atomic uint32_t taken;
    struct gc_pause pauses[MOST_WAITING_PAUSES];
};

/* Posts `wake` when pauses pile up. A pause for which there is no room is dropped, and counted. */
void pauses_add(struct pause_ring *ring, struct gc_pause pause, sem_t *wake);
/* Takes the oldest pause. Returns false if there is none. */
bool pauses_take(struct pause_ring *ring, struct gc_pause *pause);
