#include "clr/event.h"

#include <string.h>

enum { FLAG_DYNAMIC = 0x1, FLAG_HELPER = 0x10, TIER_SHIFT = 7, TIER_MASK = 7, TIER_OSR = 5 };

struct __attribute__((packed)) fixed_part {
    uint64_t method;
    uint64_t module;
    uint64_t start;
    uint32_t size;
    uint32_t token;
    uint32_t flags;
};

static bool take_string(const uint8_t **at, const uint8_t *end, struct utf16 *string)
{
    *string = (struct utf16){*at, 0};
    for (; end - *at >= 2; string->count++) {
        *at += 2;
        if ((*at)[-2] == 0 && (*at)[-1] == 0)
            return true;
    }
    return false;
}

bool method_event_parse(const uint8_t *payload, size_t size, struct method_event *event)
{
    struct fixed_part fixed;
    if (size < sizeof fixed)
        return false;
    memcpy(&fixed, payload, sizeof fixed);
    *event = (struct method_event){.method = fixed.method,
                                   .start = fixed.start,
                                   .size = fixed.size,
                                   .is_dynamic = fixed.flags & FLAG_DYNAMIC,
                                   .is_helper = fixed.flags & FLAG_HELPER,
                                   .is_osr = (fixed.flags >> TIER_SHIFT & TIER_MASK) == TIER_OSR};
    const uint8_t *at = payload + sizeof fixed;
    return take_string(&at, payload + size, &event->type) &&
           take_string(&at, payload + size, &event->name) && fixed.start != 0 && fixed.size != 0;
}
