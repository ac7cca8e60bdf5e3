#include "fuzz.h"

#include "clr/event.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct method_event event;
    struct text name = {0};
    if (method_event_parse(data, size, &event)) {
        text_add_utf16(&name, event.type.units, event.type.count);
        text_add_utf16(&name, event.name.units, event.name.count);
        require(strlen(text_string(&name)) == name.length);
    }
    text_free(&name);
    return 0;
}
