/* The payload of MethodLoadVerbose and MethodUnloadVerbose. */
#pragma once

#include "util/text.h"

enum { EVENT_METHOD_LOAD_VERBOSE = 143, EVENT_METHOD_UNLOAD_VERBOSE = 144 };

struct utf16 {
    const uint8_t *units; /* in the payload */
    size_t count;
};

struct method_event {
    uint64_t method;
    uint64_t start;
    uint32_t size;
    bool is_dynamic;
    bool is_helper; /* the runtime's own code, which has no header */
    bool is_osr;
    struct utf16 type;
    struct utf16 name;
};

bool method_event_parse(const uint8_t *payload, size_t size, struct method_event *event);
