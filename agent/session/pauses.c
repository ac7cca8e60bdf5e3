#include "agent/session/pauses.h"

#include "profile/model/limits.h"

enum { WAKE_AT = MOST_WAITING_PAUSES / 8 };

void pauses_add(struct pause_ring *ring, struct gc_pause pause, sem_t *wake)
{
    uint32_t added = ring->added;
    uint32_t waiting = added - ring->taken;
    if (waiting == MOST_WAITING_PAUSES) {
        limits_count(LIMIT_PAUSES, 1);
        return;
    }
    ring->pauses[added % MOST_WAITING_PAUSES] = pause;
    ring->added = added + 1;
    if (waiting == WAKE_AT)
        sem_post(wake);
}

bool pauses_take(struct pause_ring *ring, struct gc_pause *pause)
{
    uint32_t taken = ring->taken;
    if (taken == ring->added)
        return false;
    *pause = ring->pauses[taken % MOST_WAITING_PAUSES];
    ring->taken = taken + 1;
    return true;
}
