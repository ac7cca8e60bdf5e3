#include "cli/doctor/target.h"

#include "cli/dotnet/process.h"
#include "cli/support/environment.h"
#include "cli/support/terminal.h"

#include <stdarg.h>
#include <stdlib.h>

#define FINDING "%-8s %s"

static void print_finding(const char *kind, const char *format, va_list arguments)
{
    char *words;
    if (vasprintf(&words, format, arguments) >= 0) {
        print_line(stdout, FINDING, kind, words);
        free(words);
    }
}

void report_ok(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    print_finding("ok", format, arguments);
    va_end(arguments);
}

void report_note(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    print_finding("note", format, arguments);
    va_end(arguments);
}

void report_problem(struct target *target, const char *fix, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    print_finding("PROBLEM", format, arguments);
    va_end(arguments);
    print_line(stdout, FINDING, "  fix:", fix);
    target->problems++;
}

const char *target_variable(const struct target *target, const char *name)
{
    static const char older[] = "CORECLR_";
    struct text newer = {0};
    if (target_reads_dotnet_prefix(target) && strncmp(name, older, strlen(older)) == 0)
        text_format(&newer, "DOTNET_%s", name + strlen(older));
    const char *value = newer.length ? environment_get(&target->environment, newer.bytes) : NULL;
    if (!value || !*value)
        value = environment_get(&target->environment, name);
    text_free(&newer);
    return value && *value ? value : NULL;
}

bool target_reads_dotnet_prefix(const struct target *target)
{
    enum { FIRST_VERSION = 11 };
    return !target->runtime_version || target->runtime_version >= FIRST_VERSION;
}

long target_switch(const struct target *target, const char *name)
{
    enum { HEXADECIMAL = 16 };
    const char *value = target_variable(target, name);
    char *end = NULL;
    long number = value ? strtol(value, &end, HEXADECIMAL) : -1;
    return end == value ? -1 : number;
}

bool target_has_agent(const struct target *target)
{
    struct text maps = {0};
    bool has_agent = target->pid && proc_read(target->pid, "maps", &maps) == 0 &&
                     strstr(text_string(&maps), "/libjitunwind-agent");
    text_free(&maps);
    return has_agent;
}

void target_add_path(const struct target *target, const char *path, struct text *reachable)
{
    if (target->pid)
        text_format(reachable, "/proc/%d/%s", target->pid, *path == '/' ? "root" : "cwd/");
    text_add(reachable, path);
}
