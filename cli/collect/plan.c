#include "cli/collect/plan.h"

#include "agent/settings/table.h"
#include "cli/support/environment.h"
#include "cli/support/terminal.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const char *value_of(const char *variable)
{
    const char *value = getenv(variable);
    return value && *value ? value : NULL;
}

static void override(const char *variable, const char *option, const struct text *value)
{
    if (value_of(variable) && strcmp(value_of(variable), text_string(value)) != 0)
        complain("%s overrides %s", option, variable);
    setenv(variable, text_string(value), true);
}

static void override_number(const char *variable, const char *option, unsigned number)
{
    struct text value = {0};
    text_format(&value, "%u", number);
    if (number)
        override(variable, option, &value);
    text_free(&value);
}

static bool override_kinds(const struct option_list *types)
{
    unsigned all = 0;
    for (size_t i = 0; i < types->count; i++) {
        struct text unknown = {0};
        unsigned kinds = kinds_read(types->items[i], &unknown);
        bool is_valid = kinds && !unknown.length;
        text_free(&unknown);
        if (!is_valid)
            return complain("\"%s\" is not a type of profile, or a list of types; --help has them",
                            types->items[i]);
        all |= kinds;
    }
    struct text value = {0};
    kinds_add_names(&value, all);
    if (all)
        override("JITUNWIND_PROFILES", "--type", &value);
    text_free(&value);
    return true;
}

/* Warns about those of the environment variables that are set. NULL ends the list. */
static void report_unused(const char *const *variables, const char *reason)
{
    struct text names = {0};
    for (; *variables; variables++) {
        if (value_of(*variables))
            text_format(&names, "%s%s", names.length ? ", " : "", *variables);
    }
    if (names.length > 0)
        complain("ignoring %s: %s", text_string(&names), reason);
    text_free(&names);
}

/* Reads the settings as the agent will. `first` is a NAME=value that overrides the environment,
 * since the first variable of a name wins. The collector's socket does not exist yet, so a
 * placeholder stands for it. */
static void read_settings(const char *first, struct settings *settings)
{
    static const char collector[] = "JITUNWIND_COLLECTOR=to come";
    struct text environment = {0};
    text_add_bytes(&environment, first, strlen(first) + 1);
    text_add_bytes(&environment, collector, sizeof collector);
    for (char **variable = environ; *variable; variable++)
        text_add_bytes(&environment, *variable, strlen(*variable) + 1);
    char **variables = environment_list(&environment);
    settings_read(variables ? variables : (char *[]){NULL}, settings);
    free(variables);
    text_free(&environment);
}

/* The profiled process may have another working directory than the command. */
static void make_absolute(const char *variable)
{
    const char *given = value_of(variable);
    char *current = given && given[0] != '/' ? getcwd(NULL, 0) : NULL;
    struct text path = {0};
    if (current)
        text_format(&path, "%s/%s", current, given);
    if (path.length > 0)
        setenv(variable, path.bytes, true);
    text_free(&path);
    free(current);
}

static bool make_plan(const struct options *options, const char *first, struct settings *settings)
{
    *settings = (struct settings){0};
    if (options->hertz > MOST_HERTZ)
        return complain("--hz can be at most %d", MOST_HERTZ);
    if (!override_kinds(&options->types))
        return false;
    override_number("JITUNWIND_HZ", "--hz", options->hertz);
    override_number("JITUNWIND_DURATION", "--duration", options->seconds);
    make_absolute("JITUNWIND_SYMBOLS");
    if (!value_of("JITUNWIND_THREAD_LABELS"))
        setenv("JITUNWIND_THREAD_LABELS", "true", true);
    report_unused((const char *const[]){"JITUNWIND_OUTPUT", "JITUNWIND_FOLDER", "JITUNWIND_SERVER",
                                        "PYROSCOPE_SERVER_ADDRESS", "JITUNWIND_PERIOD",
                                        "PYROSCOPE_PROFILING_UPLOAD_PERIOD",
                                        "PYROSCOPE_PROFILING_ENABLED", NULL},
                  "this profile goes only to the file that --output names");
    report_unused((const char *const[]){"JITUNWIND_ENABLED", NULL}, "the command always profiles");
    read_settings(first, settings);
    if (options->hertz && !(settings->kinds & TIMED_KINDS))
        complain("--hz has no effect without the cpu or wall type");
    log_threshold = LOG_WARN;
    return settings->kinds ||
           complain("the environment switches every type of profile off; name one with --type");
}

/* Logging is off here, because each agent will warn about invalid settings on the same stderr. */
bool plan_for_record(const struct options *options, struct settings *settings)
{
    return make_plan(options, "JITUNWIND_LOG=off", settings);
}

bool plan_for_attach(const struct options *options, unsigned runtime_version,
                     struct settings *settings)
{
    enum { FIRST_WITH_HEAP = 7 };
    if (!make_plan(options, "", settings))
        return false;
    report_unused((const char *const[]){"JITUNWIND_RULES", "JITUNWIND_MAX_METHODS", NULL},
                  "attach keeps the default");
    if (settings->kinds & KIND_BIT(PROFILE_HEAP) && runtime_version < FIRST_WITH_HEAP) {
        complain("no heap profile: .NET %u cannot tell a profiler which objects are alive; that "
                 "needs .NET 7 or later",
                 runtime_version);
        settings->kinds &= ~KIND_BIT(PROFILE_HEAP);
    }
    if (settings->kinds & KIND_BIT(PROFILE_HEAP))
        complain("the heap profile has only objects that are allocated from now on, and that "
                 "survive a collection; the runtime keeps no stacks for older ones");
    return settings->kinds != 0;
}

void plan_add_variables(const struct settings *settings, struct text *variables)
{
    static const char *const passed[] = {"JITUNWIND_LOG", "JITUNWIND_LABELS", "PYROSCOPE_LABELS",
                                         "JITUNWIND_SYMBOLS"};
    text_add(variables, "JITUNWIND_PROFILES=");
    kinds_add_names(variables, settings->kinds);
    text_format(variables, "%cJITUNWIND_HZ=%u%cJITUNWIND_WALL_HZ=%u%c", '\0', settings->hertz, '\0',
                settings->wall_hertz, '\0');
    text_format(variables, "JITUNWIND_TYPE_FRAMES=%d%cJITUNWIND_THREAD_LABELS=%d%c",
                settings->shows_types, '\0', settings->labels_threads, '\0');
    text_format(variables, "JITUNWIND_ASYNC_CALLERS=%d%cJITUNWIND_ASYNC_EVENTS=%d%c",
                settings->shows_async_callers, '\0', settings->shows_async_events, '\0');
    text_format(variables, "JITUNWIND_MAX_MEGABYTES=%u%c", settings->most_megabytes, '\0');
    if (settings->duration_seconds)
        text_format(variables, "JITUNWIND_DURATION=%u%c", settings->duration_seconds, '\0');
    for (size_t i = 0; i < sizeof passed / sizeof *passed; i++) {
        if (value_of(passed[i]))
            text_format(variables, "%s=%s%c", passed[i], value_of(passed[i]), '\0');
    }
}
