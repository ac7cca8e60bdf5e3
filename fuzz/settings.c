/* Fuzzes the parsers of the agent's settings. */
#include "fuzz.h"

#include "agent/settings/resource.h"
#include "agent/settings/table.h"
#include "profile/model/labels.h"

/* The first byte picks a setting and one of its two names. The rest is the value. The same text
 * also goes to the parsers of the resource's variables. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct text variable = {0};
    struct text path = {0};
    struct settings settings;
    const struct setting *setting = setting_table;
    if (size == 0)
        return 0;
    for (int i = 0; i < data[0] / 2 && setting->parse; i++)
        setting++;
    const char *name = data[0] % 2 ? setting->pyroscope : setting->name;
    text_format(&variable, "%s_%s%s", data[0] % 2 ? "PYROSCOPE" : "JITUNWIND", name ? name : "",
                name ? "=" : "");
    text_add_bytes(&variable, data + 1, size - 1);
    settings_read((char *[]){variable.bytes, NULL}, &settings);
    if (variable.bytes) {
        resource_add_task(&settings.labels, variable.bytes);
        resource_add_attributes(&settings.labels, &settings.service, variable.bytes);
    }
    settings_add_output(&settings.output, PROFILE_CPU, &path);
    require(settings.hertz > 0 && (format_of(text_string(&path)) || settings.server.url.length ||
                                   settings.directory.length || settings.collector.length));
    for (struct label label = {0};
         label_next(settings.labels.bytes, settings.labels.length, &label);)
        require(strncmp(label.name, "__", 2) != 0 &&
                text_add_valid(&path, label.value, LONGEST_LABEL_VALUE));
    settings_free(&settings);
    text_free(&variable);
    text_free(&path);
    return 0;
}
