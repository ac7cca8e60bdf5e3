/* Settings as people type them. */
#include "agent/settings/settings.h"
#include "agent/settings/quantity.h"

#include <criterion/criterion.h>
#include <criterion/redirect.h>

#define READ(...) read_all((char *[]){__VA_ARGS__, NULL})

static const struct settings *read_all(char *const *environment)
{
    static struct settings settings;
    settings_free(&settings);
    settings_read(environment, &settings);
    return &settings;
}

/* Returns a list as name=value|name=value|. */
static const char *shown(const struct text *list)
{
    static struct text text;
    text_truncate(&text, 0);
    for (size_t i = 0, ends = 0; i < list->length; i++)
        text_add_bytes(&text, list->bytes[i] ? &list->bytes[i] : &"=|"[ends++ % 2], 1);
    return text_string(&text);
}

Test(settings, quantities_with_units)
{
    static const struct {
        const char *text;
        enum dimension dimension;
        unsigned expected;
    } cases[] = {
        {"15", IN_SECONDS, 15},
        {"15s", IN_SECONDS, 15},
        {"5M", IN_SECONDS, 300},
        {"1h30m", IN_SECONDS, 5400},
        {"1 hour 5 sec", IN_SECONDS, 3605},
        {"1.5min", IN_SECONDS, 90},
        {"2000ms", IN_SECONDS, 2},
        {"01:02:03", IN_SECONDS, 3723},
        {"00:00:15", IN_SECONDS, 15},
        {"1:30", IN_SECONDS, 0},
        {"1m30", IN_SECONDS, 0},
        {"1500ms", IN_SECONDS, 0},
        {"10MB", IN_SECONDS, 0},
        {"-5s", IN_SECONDS, 0},
        {"s", IN_SECONDS, 0},
        {"1 5", IN_SECONDS, 0},
        {"9999999999d", IN_SECONDS, 0},
        {"10ms", IN_MILLISECONDS, 10},
        {"10MB", IN_MEGABYTES, 10},
        {"10 Mi", IN_MEGABYTES, 10},
        {"1.5g", IN_MEGABYTES, 1536},
        {"2048KB", IN_MEGABYTES, 2},
        {"100KB", IN_MEGABYTES, 0},
        {"1G1M", IN_MEGABYTES, 0},
        {"1,5G", IN_MEGABYTES, 0},
        {"99Hz", IN_HERTZ, 99},
        {"1kHz", IN_HERTZ, 1000},
        {"2M", AS_COUNT, 2000000},
        {"2147483648", AS_COUNT, 0},
        {"18446744073709551617", AS_COUNT, 0},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
        cr_expect_eq(quantity_read(cases[i].text, cases[i].dimension, INT32_MAX), cases[i].expected,
                     "%s", cases[i].text);
    const struct settings *settings = READ("JITUNWIND_PERIOD=1m", "JITUNWIND_DURATION=2h",
                                           "JITUNWIND_QUEUE_MEGABYTES=1GB", "JITUNWIND_HZ=49hz");
    cr_expect(settings->period_seconds == 60 && settings->duration_seconds == 7200 &&
              settings->queue_megabytes == 1024 && settings->hertz == 49);
}

Test(settings, types_of_profile, .init = cr_redirect_stderr)
{
    const unsigned both = KIND_BIT(PROFILE_ALLOC) | KIND_BIT(PROFILE_LOCK);
    cr_expect_eq(READ("JITUNWIND_PROFILES=Off")->kinds, 0);
    cr_expect_eq(READ("JITUNWIND_PROFILES=false")->kinds, 0);
    cr_expect_eq(READ("JITUNWIND_PROFILES=allocations; contention")->kinds, both);
    cr_expect_eq(READ("JITUNWIND_PROFILES=[\"alloc\", \"lock\"]")->kinds, both);
    cr_expect_eq(READ("JITUNWIND_PROFILES=alloc,gpu,lock", "JITUNWIND_OUTPUT=%t.html")->kinds,
                 both);
    cr_expect_stderr_eq_str(
        "jitunwind: JITUNWIND_PROFILES=\"alloc,gpu,lock\" is not all, none, or a "
        "list of cpu, wall, alloc, heap, lock and exception; leaving out gpu\n");
}

Test(settings, labels_with_any_separator)
{
    cr_expect_str_eq(shown(&READ("JITUNWIND_LABELS=env=prod;team=a;")->labels), "env=prod|team=a|");
    cr_expect_str_eq(shown(&READ("JITUNWIND_LABELS=env:prod ; team : a")->labels),
                     "env=prod|team=a|");
    cr_expect_str_eq(shown(&READ("JITUNWIND_LABELS=env=prod team=a b\nc=d")->labels),
                     "env=prod|team=a b|c=d|");
    cr_expect_str_eq(shown(&READ("JITUNWIND_LABELS=a=x;y,b='p,q;r=s',c=at 12:30")->labels),
                     "a=x;y|b=p,q;r=s|c=at 12:30|");
}

Test(settings, our_switch_wins_and_selects_no_server)
{
    cr_expect_not(READ("JITUNWIND_ENABLED=0", "PYROSCOPE_PROFILING_ENABLED=1")->is_enabled);
    cr_expect(READ("JITUNWIND_ENABLED=1", "PYROSCOPE_PROFILING_ENABLED=0")->is_enabled);
    cr_expect_eq(READ("JITUNWIND_ENABLED=1", "PYROSCOPE_PROFILING_ENABLED=0")->server.url.length,
                 0);
    cr_expect_eq(READ("JITUNWIND_ENABLED=true")->server.url.length, 0);
}

Test(settings, opentelemetrys_variables)
{
    const struct settings *settings =
        READ("OTEL_RESOURCE_ATTRIBUTES=\"host.name=a, service.name=my%20shop,b=1%3d%zz%00\"");
    cr_expect_str_eq(text_string(&settings->service), "my shop");
    cr_expect_str_eq(shown(&settings->resource), "host.name=a|b=1=%zz|");
    settings = READ("OTEL_SERVICE_NAME=theirs", "PYROSCOPE_APPLICATION_NAME=ours",
                    "OTEL_RESOURCE_ATTRIBUTES=host.name=a",
                    "ECS_CONTAINER_METADATA_URI_V4=/v4/8f03e41e-6cf8-4b3c-9a8e-0123456789ab");
    cr_expect_str_eq(text_string(&settings->service), "ours");
    cr_expect_str_eq(shown(&settings->resource), "host.name=a|");
}
