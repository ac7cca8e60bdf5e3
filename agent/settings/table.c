#include "agent/settings/table.h"

#include <stddef.h>

#define AT(member) offsetof(struct settings, member)
#define SECRET true
#define PLAIN false

enum { MOST = INT32_MAX, MOST_WALL_HERTZ = 1000, MOST_MILLISECONDS = 1000, LONGEST_PERIOD = 1800 };

/* The log level comes first, since it governs the warnings about the other settings. */
// clang-format off
const struct setting setting_table[] = {
    {"LOG", NULL, "warn", parse_level, AT(log_level), 0, PLAIN},
    {NULL, "TRACE_DEBUG", NULL, parse_debug, AT(log_level), 0, PLAIN},
    {NULL, "PROFILING_ENABLED", NULL, parse_boolean, AT(is_enabled), 0, PLAIN},
    {"ENABLED", NULL, NULL, parse_boolean, AT(is_enabled), 0, PLAIN},

    {NULL, "PROFILING_CPU_ENABLED", "true", parse_switch, AT(kinds), KIND_BIT(PROFILE_CPU), PLAIN},
    {NULL, "PROFILING_WALLTIME_ENABLED", NULL, parse_switch, AT(kinds), KIND_BIT(PROFILE_WALL), PLAIN},
    {NULL, "PROFILING_ALLOCATION_ENABLED", NULL, parse_switch, AT(kinds), KIND_BIT(PROFILE_ALLOC), PLAIN},
    {NULL, "PROFILING_HEAP_ENABLED", NULL, parse_switch, AT(kinds), KIND_BIT(PROFILE_HEAP), PLAIN},
    {NULL, "PROFILING_CONTENTION_ENABLED", NULL, parse_switch, AT(kinds), KIND_BIT(PROFILE_LOCK), PLAIN},
    {NULL, "PROFILING_LOCK_ENABLED", NULL, parse_switch, AT(kinds), KIND_BIT(PROFILE_LOCK), PLAIN},
    {NULL, "PROFILING_EXCEPTION_ENABLED", NULL, parse_switch, AT(kinds), KIND_BIT(PROFILE_EXCEPTION), PLAIN},
    {"PROFILES", NULL, NULL, parse_kinds, AT(kinds), 0, PLAIN},

    {NULL, "INTERNAL_CPU_PROFILING_INTERVAL", NULL, parse_interval, AT(hertz), MOST_MILLISECONDS, PLAIN},
    {"HZ", NULL, "99", parse_hertz, AT(hertz), MOST_HERTZ, PLAIN},
    {"WALL_HZ", NULL, "11", parse_hertz, AT(wall_hertz), MOST_WALL_HERTZ, PLAIN},
    {"TYPE_FRAMES", "ALLOCATION_TYPE_LEAF_ENABLED", "true", parse_boolean, AT(shows_types), 0, PLAIN},
    {"THREAD_LABELS", NULL, "false", parse_boolean, AT(labels_threads), 0, PLAIN},
    {"DURATION", NULL, NULL, parse_seconds, AT(duration_seconds), MOST, PLAIN},
    {"RULES", NULL, "runtime", parse_rules, AT(analysis_only), 0, PLAIN},
    {"ASYNC_CALLERS", NULL, "true", parse_boolean, AT(shows_async_callers), 0, PLAIN},
    {"ASYNC_EVENTS", NULL, "false", parse_boolean, AT(shows_async_events), 0, PLAIN},
    {"SYMBOLS", NULL, NULL, parse_line, AT(symbols), 0, PLAIN},
    {"MAX_METHODS", NULL, "2000000", parse_number, AT(most_methods), MOST, PLAIN},
    {"MAX_MEGABYTES", NULL, "128", parse_megabytes, AT(most_megabytes), MOST, PLAIN},

    {"OUTPUT", NULL, NULL, parse_output, AT(output), 0, PLAIN},
    {"PERIOD", "PROFILING_UPLOAD_PERIOD", "15", parse_seconds, AT(period_seconds), LONGEST_PERIOD, PLAIN},
    {"FOLDER", NULL, NULL, parse_line, AT(directory), 0, PLAIN},
    {"FOLDER_MEGABYTES", NULL, "100", parse_megabytes, AT(directory_megabytes), MOST, PLAIN},
    {"COLLECTOR", NULL, NULL, parse_line, AT(collector), 0, SECRET},

    {"SERVER", "SERVER_ADDRESS", NULL, parse_url, AT(server.url), 0, SECRET},
    {"SERVICE", "APPLICATION_NAME", NULL, parse_line, AT(service), 0, PLAIN},
    {"LABELS", "LABELS", NULL, parse_labels, AT(labels), 0, PLAIN},
    {"USER", "BASIC_AUTH_USER", NULL, parse_line, AT(server.user), 0, SECRET},
    {"PASSWORD", "BASIC_AUTH_PASSWORD", NULL, parse_line, AT(server.password), 0, SECRET},
    {"TOKEN", "AUTH_TOKEN", NULL, parse_line, AT(server.token), 0, SECRET},
    {"TENANT", "TENANT_ID", NULL, parse_line, AT(server.tenant), 0, SECRET},
    {"HEADERS", "HTTP_HEADERS", NULL, parse_headers, AT(server.headers), 0, SECRET},
    {"PROXY", NULL, NULL, parse_line, AT(server.proxy), 0, SECRET},
    {"CA_FILE", NULL, NULL, parse_line, AT(server.ca_file), 0, PLAIN},
    {"QUEUE_MEGABYTES", NULL, "8", parse_megabytes, AT(queue_megabytes), MOST, PLAIN},
    {0},
};
// clang-format on

const char *const idle_settings[] = {
    "GC_THREADS_CPUTIME_ENABLED",
    "INTERNAL_PROFILING_ALLOCATION_SAMPLE_LIMIT",
    "INTERNAL_PROFILING_CODEHOTSPOTS_THREADS_THRESHOLD",
    "INTERNAL_PROFILING_CONTENTION_DURATION_THRESHOLD",
    "INTERNAL_PROFILING_CONTENTION_SAMPLE_LIMIT",
    "INTERNAL_PROFILING_CPUTIME_THREADS_THRESHOLD",
    "INTERNAL_PROFILING_ENABLED_ARM64",
    "INTERNAL_PROFILING_EXCEPTION_SAMPLE_LIMIT",
    "INTERNAL_PROFILING_HEAP_HANDLE_LIMIT",
    "INTERNAL_PROFILING_HEAP_SAMPLING_RATE",
    "INTERNAL_PROFILING_SAMPLING_RATE",
    "INTERNAL_PROFILING_WAITHANDLE_ENABLED",
    "INTERNAL_PROFILING_WALLTIME_THREADS_THRESHOLD",
    "INTERNAL_SYSTEM_CALLS_SHIELD_ENABLED",
    "LOG_LEVEL",
    "LOG_STDERR",
    "PROFILING_GC_ENABLED",
    "PROFILING_HTTP_ENABLED",
    "PROFILING_LOG_DIR",
    "PROFILING_LOG_PATH",
    "PROFILING_MIN_CORES_THRESHOLD",
    "THREAD_LIFETIME_ENABLED",
    "TRACE_LOG_DIRECTORY",
    NULL,
};
