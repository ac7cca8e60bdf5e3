/* The payloads of the runtime's events. Each parser returns false for one that makes no sense. */
#pragma once

#include "base/text.h"

enum {
    EVENT_GC_START = 1,
    EVENT_GC_END = 2,
    EVENT_ALLOCATION_TICK = 10,
    EVENT_CONTENTION_STOP = 91,
    EVENT_ALLOCATION_SAMPLED = 303
};

struct allocation {
    uint64_t address;
    double objects; /* that the event stands for */
    double bytes;
    bool is_old;         /* it is on the large or the pinned heap */
    const uint8_t *type; /* UTF-16, in the payload */
    size_t type_length;
};

bool event_parse_allocation(uint32_t id, const uint8_t *payload, size_t size,
                            struct allocation *allocation);
bool event_parse_contention(const uint8_t *payload, size_t size, double *nanoseconds);

/* The first two fields of both GCStart and GCEnd. */
struct collection {
    uint32_t number;
    uint32_t generation;
};

bool event_parse_collection(const uint8_t *payload, size_t size, struct collection *collection);
