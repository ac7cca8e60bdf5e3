/* The runtime's own variables: those that switch diagnostics off, and start-up hooks. */
#include "command/doctor/patient.h"

#include "command/base/files.h"
#include "command/dotnet/process.h"

#include <errno.h>
#include <glob.h>
#include <stdlib.h>
#include <strings.h>
#include <unistd.h>

#define FRAMEWORK "/shared/Microsoft.NETCore.App/"
#define HOOKS "DOTNET_STARTUP_HOOKS"

/* Returns whether it is 0, and then adds its name. */
static bool is_switched_off(const struct patient *patient, const char *name, struct text *variable)
{
    static const char *const prefixes[] = {"DOTNET_", "COMPlus_"};
    long value = -1;
    for (size_t i = 0; i < sizeof prefixes / sizeof *prefixes && value < 0; i++) {
        text_truncate(variable, 0);
        text_format(variable, "%s%s", prefixes[i], name);
        value = patient_switch(patient, text_string(variable));
    }
    return value == 0;
}

static bool has_match(const char *folder, const char *pattern)
{
    struct text path = {0};
    glob_t found;
    text_format(&path, "%s%s", folder, pattern);
    bool has_one = glob(text_string(&path), 0, NULL, &found) == 0;
    globfree(&found);
    text_free(&path);
    return has_one;
}

/* For a program that is not running, that is known only if no later runtime is installed. */
static bool is_before_net_8(const struct patient *patient)
{
    struct text text = {0};
    bool is_old = false;
    if (patient->is_running) {
        is_old = patient->pid && proc_read(patient->pid, "maps", &text) == 0 &&
                 (strstr(text_string(&text), FRAMEWORK "6.") ||
                  strstr(text_string(&text), FRAMEWORK "7."));
    } else if (path_add_program(&text, "dotnet") == 0) {
        char *program = realpath(text_string(&text), NULL);
        text_truncate(&text, 0);
        path_add_folder(&text, program ? program : "");
        is_old = has_match(text_string(&text), FRAMEWORK "[67].*") &&
                 !has_match(text_string(&text), FRAMEWORK "[189]*");
        free(program);
    }
    text_free(&text);
    return is_old;
}

static bool loads_at_start(const struct patient *patient)
{
    return patient_switch(patient, "CORECLR_ENABLE_PROFILING") > 0 ||
           patient_switch(patient, "CORECLR_ENABLE_NOTIFICATION_PROFILERS") > 0;
}

static void report_switch(struct patient *patient, const struct text *variable, const char *effect)
{
    found_problem(patient, "remove that variable, and restart the program",
                  "diagnostics are switched off by %s=0, so %s", text_string(variable), effect);
}

/* An agent that is loaded at the start needs no socket. */
static void report_no_attach(struct patient *patient, const struct text *variable)
{
    if (loads_at_start(patient))
        found_note(
            "%s=0 means that nothing can attach; an agent that loads at the start still works",
            text_string(variable));
    else
        report_switch(patient, variable, "nothing can attach");
}

static void check_socket(struct patient *patient)
{
    if (patient->socket_error != ENOENT)
        found_problem(patient, process_error(patient->socket_error),
                      "its diagnostics socket cannot be used");
    else if (loads_at_start(patient))
        found_note("it has no diagnostics socket, so nothing can attach");
    else
        found_problem(patient,
                      "check that it is a .NET process, that diagnostics are on, and that its "
                      "TMPDIR, or /tmp, is writable and is not being emptied",
                      "it has no diagnostics socket, so nothing can attach");
}

void check_diagnostics(struct patient *patient)
{
    struct text variable = {0};
    bool has_switch = false;
    if (patient->socket_error)
        check_socket(patient);
    if (is_switched_off(patient, "EnableDiagnostics", &variable)) {
        has_switch = true;
        if (is_before_net_8(patient) || patient_has_agent(patient))
            report_no_attach(patient, &variable);
        else
            report_switch(patient, &variable,
                          "no profiler loads on .NET 8 or later, and nothing can attach");
    }
    if (is_switched_off(patient, "EnableDiagnostics_Profiler", &variable)) {
        has_switch = true;
        report_switch(patient, &variable, "no profiler loads");
    }
    if (is_switched_off(patient, "EnableDiagnostics_IPC", &variable)) {
        has_switch = true;
        report_no_attach(patient, &variable);
    }
    if (!has_switch)
        found_well("no variable switches diagnostics off");
    text_free(&variable);
}

/* A hook is an absolute path, or the simple name of one of the application's assemblies. */
static void check_hook(struct patient *patient, const char *hook)
{
    const char *mend = "give the absolute path of lib/jitunwind/Jitunwind.dll in the unpacked "
                       "archive, or remove the entry";
    const char *ending = strrchr(hook, '.');
    struct text reachable = {0};
    struct text content = {0};
    patient_add_path(patient, hook, &reachable);
    int error = *hook == '/' ? file_read_regular(text_string(&reachable), &content) : 0;
    if (*hook != '/' && (strpbrk(hook, "/ ,") || (ending && strcasecmp(ending, ".dll") == 0)))
        found_problem(patient, mend,
                      HOOKS
                      " names \"%s\", which is not an absolute path, so the runtime will not start",
                      hook);
    else if (*hook != '/' || patient->hides_files)
        found_note(HOOKS " names %s, which is not checked", hook);
    else if (error || strncmp(text_string(&content), "MZ", 2) != 0)
        found_problem(patient, mend, HOOKS " names \"%s\", so the runtime will not start: %s", hook,
                      error ? strerror(error) : "it is not an assembly");
    else
        found_well("the start-up hook %s is there", hook);
    text_free(&reachable);
    text_free(&content);
}

void check_startup_hooks(struct patient *patient)
{
    const char *list = patient_variable(patient, HOOKS);
    char *copy = strdup(list ? list : "");
    for (char *rest = copy; rest;) {
        const char *hook = strsep(&rest, ":");
        if (*hook)
            check_hook(patient, hook);
    }
    free(copy);
}
