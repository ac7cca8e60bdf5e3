/* Parses the payloads of the runtime's allocation, contention and GC events. Their layouts are in
 * src/coreclr/vm/ClrEtwAll.man in dotnet/runtime. Each parser returns false if the payload is too
 * short or its values are impossible. */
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
    double objects; /* an estimate of how many objects the event stands for */
    double bytes;
    bool is_old;         /* the object is on the large or the pinned object heap */
    const uint8_t *type; /* the type's name in UTF-16; it points into the payload */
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
