/* Fuzzes the parsers of the runtime's event payloads. */
#include "fuzz.h"

#include "agent/runtimes/clr/event.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct allocation allocation;
    struct text name = {0};
    double nanoseconds;
    if (event_parse_allocation(size % 4 < 2 ? EVENT_ALLOCATION_TICK : EVENT_ALLOCATION_SAMPLED,
                               data, size, &allocation)) {
        text_add_utf16(&name, allocation.type, allocation.type_length);
        require(strlen(text_string(&name)) == name.length && allocation.objects > 0 &&
                allocation.bytes < 1e30);
    }
    require(!event_parse_contention(data, size, &nanoseconds) || nanoseconds >= 0);
    require(event_parse_collection(data, size, &(struct collection){0}) == (size >= 8));
    text_free(&name);
    return 0;
}
