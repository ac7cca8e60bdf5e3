#include "fuzz.h"

#include "settings.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const char *const names[] = {
        "LOG=", "OUTPUT=", "PROFILES=", "HZ=", "RULES=", "MAX_METHODS=", "MAX_MEGABYTES=", ""};
    struct text variable = {0};
    struct settings settings;
    if (size == 0)
        return 0;
    text_format(&variable, "JITUNWIND_%s", names[data[0] % (sizeof names / sizeof *names)]);
    text_add_bytes(&variable, data + 1, size - 1);
    settings_read((char *[]){variable.bytes, NULL}, &settings);
    require(settings.hertz > 0 && settings.output.length > 0);
    text_free(&settings.output);
    text_free(&variable);
    return 0;
}
