#include "agent/settings/settings.h"

#include "agent/protocol/preload.h"
#include "agent/settings/resource.h"
#include "agent/settings/table.h"

#include <string.h>
#include <strings.h>
#include <unistd.h>

#define OUR_PREFIX "JITUNWIND_"
#define PYROSCOPE_PREFIX "PYROSCOPE_"
#define PYROSCOPE_SERVER "localhost:4040"

struct reading {
    char *const *environment;
    struct settings *settings;
    bool replaces_pyroscope;  /* the runtime was given pyroscope-dotnet's CLSID */
    bool has_switch;          /* a variable says whether the agent is enabled */
    bool is_on_for_pyroscope; /* pyroscope-dotnet's variable says that it is */
};

static const char *value_in(const char *variable, const char *prefix, const char *name)
{
    if (!name || strncmp(variable, prefix, strlen(prefix)) != 0)
        return NULL;
    variable += strlen(prefix);
    size_t length = strlen(name);
    return strncmp(variable, name, length) == 0 && variable[length] == '=' ? variable + length + 1
                                                                           : NULL;
}

static const char *look_up(const struct reading *reading, const char *prefix, const char *name)
{
    const char *value = NULL;
    for (char *const *variable = reading->environment; *variable && !value; variable++)
        value = value_in(*variable, prefix, name);
    return value;
}

static void *field_of(struct settings *settings, const struct setting *setting)
{
    return (char *)settings + setting->field;
}

/* Returns true if the variable is set and its value is valid. */
static bool read_variable(const struct reading *reading, const struct setting *setting,
                          const char *prefix, const char *name)
{
    const char *given = look_up(reading, prefix, name);
    struct text value = {0};
    if (given)
        add_trimmed(&value, given, strlen(given));
    bool is_given = value.length > 0;
    const char *problem =
        is_given ? setting->parse(setting, value.bytes, field_of(reading->settings, setting))
                 : NULL;
    /* A number's message ends with its limit. For other settings that is 0, and %.0u omits it. */
    unsigned limit = setting->parse == parse_switch ? 0 : setting->detail;
    if (problem && setting->is_secret)
        log_line(LOG_WARN, "%s%s %s; ignoring it", prefix, name, problem);
    else if (problem)
        log_line(LOG_WARN, "%s%s=\"%s\" %s%.0u; %s%s", prefix, name, value.bytes, problem, limit,
                 setting->fallback ? "using " : "ignoring it",
                 setting->fallback ? setting->fallback : "");
    reading->settings->is_whole &= !value.failed;
    text_free(&value);
    return is_given && !problem;
}

/* Reads a setting from the first of its environment variables that is valid. pyroscope-dotnet also
 * reads some settings under Datadog's names. We read those only when we replace it, because
 * otherwise they may be meant for a Datadog tracer in the same process. */
static bool read_setting(const struct reading *reading, const struct setting *setting)
{
    const char *name = setting->pyroscope;
    bool is_inherited = reading->replaces_pyroscope && name &&
                        (strstr(name, "PROFILING_") || strstr(name, "TRACE_") == name);
    return read_variable(reading, setting, OUR_PREFIX, setting->name) ||
           (is_inherited && (read_variable(reading, setting, "DD_", name) ||
                             read_variable(reading, setting, "", name))) ||
           read_variable(reading, setting, PYROSCOPE_PREFIX, name);
}

static bool is_known(const char *variable)
{
    for (const struct setting *setting = setting_table; setting->parse; setting++) {
        if (value_in(variable, OUR_PREFIX, setting->name) ||
            value_in(variable, PYROSCOPE_PREFIX, setting->pyroscope))
            return true;
    }
    for (const char *const *name = idle_settings; *name; name++) {
        if (value_in(variable, PYROSCOPE_PREFIX, *name)) {
            log_line(LOG_INFO, PYROSCOPE_PREFIX "%s has no effect", *name);
            return true;
        }
    }
    /* The preloaded library reads the first of these, and the libunwind drop-in the others. */
    return value_in(variable, "", PRELOAD_VARIABLE) || value_in(variable, OUR_PREFIX, "JITDUMP") ||
           value_in(variable, OUR_PREFIX, "PERF_MAP");
}

/* Kubernetes describes a service named "pyroscope" to other pods in environment variables such as
 * PYROSCOPE_PORT and PYROSCOPE_SERVICE_HOST. Those are not misspelled settings. */
static bool is_service_link(const char *variable)
{
    const char *end = variable + strcspn(variable, "=");
    const char *port = strstr(variable, "_PORT");
    const char *host = strstr(variable, "_SERVICE_HOST=");
    return (port && port < end) || (host && host < end);
}

static void report_if_unknown(const char *variable)
{
    bool is_for_us = strncasecmp(variable, OUR_PREFIX, strlen(OUR_PREFIX)) == 0 ||
                     strncasecmp(variable, PYROSCOPE_PREFIX, strlen(PYROSCOPE_PREFIX)) == 0;
    if (is_for_us && !is_known(variable) && !is_service_link(variable))
        log_line(LOG_WARN, "%.*s is not a setting of this version; ignoring it",
                 (int)strcspn(variable, "="), variable);
}

static bool has_pyroscope_clsid(const struct reading *reading, const char *name)
{
    const char *older = look_up(reading, "CORECLR_", name);
    const char *newer = look_up(reading, "DOTNET_", name); /* read by .NET 11 and later */
    return (older && strcasestr(older, PYROSCOPE_CLSID)) ||
           (newer && strcasestr(newer, PYROSCOPE_CLSID));
}

bool settings_output_has(const struct text *output, char letter)
{
    for (const char *at = text_string(output); (at = strchr(at, '%')) && at[1]; at += 2) {
        if (at[1] == letter)
            return true;
    }
    return false;
}

/* Picks the default output file, and makes sure that each type of profile gets a file of its
 * own. */
static void complete_output(struct settings *settings, unsigned kinds)
{
    struct text *output = &settings->output;
    bool has_several = kinds & (kinds - 1);
    if (settings->has_default_output)
        text_truncate(output, 0);
    settings->has_default_output =
        !output->length && !settings->directory.length && !settings->server.url.length;
    if (settings->has_default_output)
        text_add(output, has_several ? "jitunwind-%p-%t.pb.gz" : "jitunwind-%p.pb.gz");
    if (!output->length || output->failed || !has_several || settings_output_has(output, 't'))
        return;
    format_insert_suffix(output, "-%%t");
    log_line(LOG_WARN, OUR_PREFIX "OUTPUT needs %%t for several types of profile; writing %s",
             text_string(output));
}

/* Under `jitunwind record` or `attach`, profiles go only to the command. The command tells the user
 * which settings that overrides. */
static void complete_for_command(struct settings *settings)
{
    text_free(&settings->output);
    text_free(&settings->directory);
    text_free(&settings->server.url);
    settings->is_enabled = true;
}

/* Applies pyroscope-dotnet's defaults: as its replacement the agent is off unless it is enabled or
 * given a destination of ours, the server is on localhost, and heap profiling implies allocation
 * profiling. */
static void apply_pyroscope_defaults(const struct reading *reading)
{
    struct settings *settings = reading->settings;
    bool names_server = look_up(reading, OUR_PREFIX, "SERVER") ||
                        look_up(reading, PYROSCOPE_PREFIX, "SERVER_ADDRESS");
    bool has_own_destination = settings->output.length || settings->directory.length ||
                               look_up(reading, OUR_PREFIX, "SERVER");
    if (!reading->has_switch)
        settings->is_enabled = !reading->replaces_pyroscope || has_own_destination;
    if (!reading->has_switch && !settings->is_enabled)
        log_line(LOG_WARN, "not profiling: " PYROSCOPE_PREFIX "PROFILING_ENABLED is not set");
    if (reading->is_on_for_pyroscope && settings->is_enabled && !names_server &&
        !has_own_destination)
        text_add(&settings->server.url, PYROSCOPE_SERVER);
    if (settings->kinds & KIND_BIT(PROFILE_HEAP) && !look_up(reading, OUR_PREFIX, "PROFILES"))
        settings->kinds |= KIND_BIT(PROFILE_ALLOC);
}

static void complete_server(const struct reading *reading)
{
    static const struct setting ca_file = {.parse = parse_line,
                                           .field = offsetof(struct settings, server.ca_file)};
    struct server *server = &reading->settings->server;
    if (!server->ca_file.length)
        read_variable(reading, &ca_file, "", "SSL_CERT_FILE");
    if (!server->user.length != !server->password.length)
        log_line(LOG_WARN,
                 "basic authentication needs both a user and a password; ignoring the one given");
}

/* OpenTelemetry's variables give the service's name, unless one of ours does, and more labels. */
static void complete_resource(const struct reading *reading)
{
    static const struct setting service = {.parse = parse_line,
                                           .field = offsetof(struct settings, service)};
    struct settings *settings = reading->settings;
    const char *address = look_up(reading, "", "ECS_CONTAINER_METADATA_URI_V4");
    const char *given = look_up(reading, "", "OTEL_RESOURCE_ATTRIBUTES");
    struct text attributes = {0};
    if (settings->service.length)
        settings->service_variable = look_up(reading, OUR_PREFIX, "SERVICE") ? OUR_PREFIX "SERVICE"
                                                                             : PYROSCOPE_PREFIX
                                         "APPLICATION_NAME";
    else
        settings->service_variable = read_variable(reading, &service, "", "OTEL_SERVICE_NAME")
                                         ? "OTEL_SERVICE_NAME"
                                         : "OTEL_RESOURCE_ATTRIBUTES";
    resource_add_host(&settings->resource);
    resource_add_task(&settings->resource, address ? address : "");
    if (given)
        add_trimmed(&attributes, given, strlen(given));
    resource_add_attributes(&settings->resource, &settings->service, text_string(&attributes));
    settings->is_whole &= !settings->resource.failed && !attributes.failed;
    text_free(&attributes);
}

static bool is_text(const struct setting *setting)
{
    return setting->parse == parse_line || setting->parse == parse_output ||
           setting->parse == parse_url || setting->parse == parse_labels ||
           setting->parse == parse_headers;
}

void settings_read(char *const *environment, struct settings *settings)
{
    struct reading reading = {.environment = environment, .settings = settings};
    reading.replaces_pyroscope = has_pyroscope_clsid(&reading, "PROFILER") ||
                                 has_pyroscope_clsid(&reading, "NOTIFICATION_PROFILERS");
    *settings = (struct settings){.is_whole = true};
    for (const struct setting *setting = setting_table; setting->parse; setting++) {
        if (setting->fallback)
            setting->parse(setting, setting->fallback, field_of(settings, setting));
    }
    for (const struct setting *setting = setting_table; setting->parse; setting++) {
        if (read_setting(&reading, setting) &&
            field_of(settings, setting) == &settings->is_enabled) {
            reading.has_switch = true;
            reading.is_on_for_pyroscope |= setting->pyroscope && settings->is_enabled;
        }
    }
    for (; *environment; environment++)
        report_if_unknown(*environment);
    if (settings->collector.length) {
        complete_for_command(settings);
    } else {
        apply_pyroscope_defaults(&reading);
        complete_output(settings, settings->kinds);
        complete_resource(&reading);
    }
    complete_server(&reading);
    for (const struct setting *setting = setting_table; setting->parse; setting++)
        settings->is_whole &=
            !is_text(setting) || !((struct text *)field_of(settings, setting))->failed;
}

bool settings_change(char *const *variables, struct settings *settings)
{
    const struct reading reading = {.environment = variables, .settings = settings};
    unsigned kinds_before = settings->kinds;
    bool is_valid = true;
    for (const struct setting *setting = setting_table; setting->parse; setting++) {
        const char *value = look_up(&reading, OUR_PREFIX, setting->name);
        if (value && *value)
            is_valid &= read_variable(&reading, setting, OUR_PREFIX, setting->name);
    }
    complete_output(settings, kinds_before | settings->kinds);
    return is_valid;
}

void settings_free(struct settings *settings)
{
    text_free(&settings->resource);
    for (const struct setting *setting = setting_table; setting->parse; setting++) {
        if (is_text(setting))
            text_free(field_of(settings, setting));
    }
}

void settings_add_output(const struct text *output, enum profile_kind kind, struct text *path)
{
    for (const char *at = text_string(output); *at; at++) {
        if (*at != '%' || *++at == '%')
            text_add_bytes(path, at, 1);
        else if (*at == 'p')
            text_format(path, "%d", (int)getpid());
        else
            text_add(path, profile_types[kind].name);
    }
}
