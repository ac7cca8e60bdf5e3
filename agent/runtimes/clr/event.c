#include "agent/runtimes/clr/event.h"

#include <string.h>

#define LONGEST_WAIT 1e18
#define MEAN_BYTES_BETWEEN_SAMPLES 102400.0

enum { SERIES_TERMS = 12, HALVINGS = 5, CERTAIN = 1 << HALVINGS };

/* The payloads of GCAllocationTick and AllocationSampled each have a fixed head, then the type's
 * name as a terminated UTF-16 string, and then a tail. */
struct __attribute__((packed)) tick_head {
    uint32_t short_amount;
    uint32_t kind;
    uint16_t instance;
    uint64_t amount; /* bytes allocated since the last tick */
    uint64_t type;
};

struct __attribute__((packed)) sampled_head {
    uint32_t kind;
    uint16_t instance;
    uint64_t type;
};

struct tail {
    uint64_t address;
    uint64_t size;
};

struct __attribute__((packed)) contention_stop {
    uint8_t flags;
    uint16_t instance;
    double nanoseconds;
};

/* Returns 1 - e^-x: the chance that the runtime samples an object whose size is x times the mean
 * distance between samples. The agent does not link libm, so this sums a Taylor series for x / 32,
 * and then doubles the argument five times. */
static double chance_of_sample(double x)
{
    if (x >= CERTAIN)
        return 1;
    double chance = 0;
    for (int term = SERIES_TERMS; term > 0; term--)
        chance = x / CERTAIN / term * (1 - chance);
    for (int i = 0; i < HALVINGS; i++)
        chance *= 2 - chance;
    return chance;
}

bool event_parse_allocation(uint32_t id, const uint8_t *payload, size_t size,
                            struct allocation *allocation)
{
    bool is_tick = id == EVENT_ALLOCATION_TICK;
    size_t name = is_tick ? sizeof(struct tick_head) : sizeof(struct sampled_head);
    size_t end = name;
    while (end + 1 < size && (payload[end] || payload[end + 1]))
        end += sizeof(uint16_t);
    /* In a tick, the number of a heap comes between the name and the tail. */
    size_t after = end + sizeof(uint16_t) + (is_tick ? sizeof(uint32_t) : 0);
    struct tail tail;
    struct tick_head head = {0};
    if (after + sizeof tail > size)
        return false;
    memcpy(&tail, payload + after, sizeof tail);
    if (is_tick)
        memcpy(&head, payload, sizeof head);
    if (tail.size == 0)
        return false;
    uint32_t heap; /* 0 is the small object heap */
    memcpy(&heap, payload + (is_tick ? offsetof(struct tick_head, kind) : 0), sizeof heap);
    double bytes = is_tick ? (double)head.amount
                           : (double)tail.size /
                                 chance_of_sample((double)tail.size / MEAN_BYTES_BETWEEN_SAMPLES);
    *allocation =
        (struct allocation){tail.address,   bytes / (double)tail.size,      bytes, heap != 0,
                            payload + name, (end - name) / sizeof(uint16_t)};
    return bytes > 0;
}

bool event_parse_contention(const uint8_t *payload, size_t size, double *nanoseconds)
{
    struct contention_stop stop;
    if (size < sizeof stop)
        return false;
    memcpy(&stop, payload, sizeof stop);
    *nanoseconds = stop.nanoseconds;
    return stop.nanoseconds >= 0 && stop.nanoseconds < LONGEST_WAIT;
}

bool event_parse_collection(const uint8_t *payload, size_t size, struct collection *collection)
{
    if (size < sizeof *collection)
        return false;
    memcpy(collection, payload, sizeof *collection);
    return true;
}
