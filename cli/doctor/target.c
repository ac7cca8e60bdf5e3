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

void found_well(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    print_finding("ok", format, arguments);
    va_end(arguments);
}

void found_note(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    print_finding("note", format, arguments);
    va_end(arguments);
}

void found_problem(struct patient *patient, const char *mend, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    print_finding("PROBLEM", format, arguments);
    va_end(arguments);
    print_line(stdout, FINDING, "  mend:", mend);
    patient->problems++;
}

const char *patient_variable(const struct patient *patient, const char *name)
{
    static const char older[] = "CORECLR_";
    struct text newer = {0};
    if (patient_reads_dotnet_prefix(patient) && strncmp(name, older, strlen(older)) == 0)
        text_format(&newer, "DOTNET_%s", name + strlen(older));
    const char *value = newer.length ? environment_get(&patient->environment, newer.bytes) : NULL;
    if (!value || !*value)
        value = environment_get(&patient->environment, name);
    text_free(&newer);
    return value && *value ? value : NULL;
}

bool patient_reads_dotnet_prefix(const struct patient *patient)
{
    enum { FIRST_VERSION = 11 };
    return !patient->runtime_version || patient->runtime_version >= FIRST_VERSION;
}

long patient_switch(const struct patient *patient, const char *name)
{
    enum { HEXADECIMAL = 16 };
    const char *value = patient_variable(patient, name);
    char *end = NULL;
    long number = value ? strtol(value, &end, HEXADECIMAL) : -1;
    return end == value ? -1 : number;
}

bool patient_has_agent(const struct patient *patient)
{
    struct text maps = {0};
    bool has_agent = patient->pid && proc_read(patient->pid, "maps", &maps) == 0 &&
                     strstr(text_string(&maps), "/libjitunwind-agent");
    text_free(&maps);
    return has_agent;
}

void patient_add_path(const struct patient *patient, const char *path, struct text *reachable)
{
    if (patient->pid)
        text_format(reachable, "/proc/%d/%s", patient->pid, *path == '/' ? "root" : "cwd/");
    text_add(reachable, path);
}
