#include "settings.h"

#include "util/log.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#define PREFIX "JITUNWIND_"
#define SPACE " \t\r\n"

enum { MOST_HERTZ = 10000, DECIMAL = 10 };

/* A parser returns NULL, or what is wrong with the value. */
struct setting {
    const char *name;
    const char *fallback;
    const char *(*parse)(const char *value, struct settings *settings);
};

static const char *parse_log(const char *value, struct settings *settings)
{
    static const char *const names[] = {"off", "error", "warn", "info", "debug"};
    (void)settings;
    for (enum log_level level = LOG_OFF; level <= LOG_DEBUG; level++) {
        if (strcasecmp(value, names[level]) == 0) {
            log_threshold = level;
            return NULL;
        }
    }
    return "is not off, error, warn, info or debug";
}

static bool parse_number(const char *value, long most, unsigned *number)
{
    char *end;
    long parsed = strtol(value, &end, DECIMAL);
    *number = (unsigned)parsed;
    return !*end && parsed >= 1 && parsed <= most;
}

static const char *parse_hertz(const char *value, struct settings *settings)
{
    return parse_number(value, MOST_HERTZ, &settings->hertz)
               ? NULL
               : "is not a whole number from 1 to 10000";
}

static const char *parse_methods(const char *value, struct settings *settings)
{
    return parse_number(value, INT32_MAX, &settings->most_methods)
               ? NULL
               : "is not a whole number above 0";
}

static const char *parse_megabytes(const char *value, struct settings *settings)
{
    return parse_number(value, INT32_MAX, &settings->most_megabytes)
               ? NULL
               : "is not a whole number above 0";
}

static const char *parse_profiles(const char *value, struct settings *settings)
{
    settings->profile_cpu = strcasecmp(value, "none") != 0;
    if (settings->profile_cpu && strcasecmp(value, "cpu") != 0)
        return "is not cpu or none, which are all that this version has";
    return NULL;
}

static const char *parse_rules(const char *value, struct settings *settings)
{
    settings->analysis_only = strcasecmp(value, "analysis") == 0;
    if (!settings->analysis_only && strcasecmp(value, "runtime") != 0)
        return "is not runtime or analysis";
    return NULL;
}

static bool ends_with(const char *string, const char *ending)
{
    size_t length = strlen(string);
    return length >= strlen(ending) && strcasecmp(string + length - strlen(ending), ending) == 0;
}

static const char *parse_output(const char *value, struct settings *settings)
{
    struct text *path = &settings->output;
    text_truncate(path, 0);
    for (const char *at = value; *at; at++) {
        if (*at != '%')
            text_add_bytes(path, at, 1);
        else if (*++at == 'p')
            text_format(path, "%d", (int)getpid());
        else if (*at == 't')
            text_add(path, "cpu");
        else if (*at == '%')
            text_add(path, "%");
        else
            return "has a % that is not %p, %t or %%";
    }
    settings->format = ends_with(value, ".folded") ? FORMAT_FOLDED : FORMAT_PPROF;
    if (settings->format == FORMAT_PPROF && !ends_with(value, ".pb.gz")) {
        /* The folder is where the user will look, and may be the only writable one. */
        text_add(path, ".pb.gz");
        log_line(LOG_WARN, PREFIX "OUTPUT=\"%s\" does not end in .pb.gz or .folded; writing %s",
                 value, text_string(path));
    }
    return NULL;
}

/* The log's level comes first, since it governs what is said about the others. */
static const struct setting table[] = {
    {PREFIX "LOG", "warn", parse_log},
    {PREFIX "OUTPUT", "jitunwind-%p.pb.gz", parse_output},
    {PREFIX "PROFILES", "cpu", parse_profiles},
    {PREFIX "HZ", "99", parse_hertz},
    {PREFIX "RULES", "runtime", parse_rules},
    {PREFIX "MAX_METHODS", "2000000", parse_methods},
    {PREFIX "MAX_MEGABYTES", "128", parse_megabytes},
};

enum { SETTING_COUNT = sizeof table / sizeof *table };

static const char *value_in(const char *variable, const char *name)
{
    size_t length = strlen(name);
    return strncmp(variable, name, length) == 0 && variable[length] == '=' ? variable + length + 1
                                                                           : NULL;
}

/* Env files pass on spaces, quotes and carriage returns as they are. */
static void add_cleaned(struct text *cleaned, const char *value)
{
    value += strspn(value, SPACE);
    size_t length = strlen(value);
    while (length > 0 && strchr(SPACE, value[length - 1]))
        length--;
    bool is_quoted = length >= 2 && strchr("\"'", value[0]) && value[length - 1] == value[0];
    text_add_bytes(cleaned, value + is_quoted, is_quoted ? length - 2 : length);
}

static void read_one(char *const *environment, const struct setting *setting,
                     struct settings *settings)
{
    struct text value = {0};
    while (*environment && !value_in(*environment, setting->name))
        environment++;
    if (*environment)
        add_cleaned(&value, value_in(*environment, setting->name));
    const char *fault = value.length ? setting->parse(text_string(&value), settings) : NULL;
    if (fault || !value.length)
        setting->parse(setting->fallback, settings);
    if (fault)
        log_line(LOG_WARN, "%s=\"%s\" %s; using %s", setting->name, text_string(&value), fault,
                 setting->fallback);
    settings->is_whole &= !value.failed && !settings->output.failed;
    text_free(&value);
}

static void report_if_unknown(const char *variable)
{
    bool is_dropins = value_in(variable, PREFIX "JITDUMP") || value_in(variable, PREFIX "PERF_MAP");
    if (is_dropins || strncasecmp(variable, PREFIX, strlen(PREFIX)) != 0)
        return;
    for (size_t i = 0; i < SETTING_COUNT; i++) {
        if (value_in(variable, table[i].name))
            return;
    }
    log_line(LOG_WARN, "%.*s is not a setting of this version; ignoring it",
             (int)strcspn(variable, "="), variable);
}

void settings_read(char *const *environment, struct settings *settings)
{
    *settings = (struct settings){.is_whole = true};
    for (size_t i = 0; i < SETTING_COUNT; i++)
        read_one(environment, &table[i], settings);
    for (; *environment; environment++)
        report_if_unknown(*environment);
}
