/* The agent's own reader judges the settings, so that the doctor cannot disagree with it. */
#include "cli/doctor/target.h"

#include "agent/settings/settings.h"
#include "base/files.h"
#include "cli/support/environment.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#define LOG_PREFIX "jitunwind: "
#define LOG_WARNINGS "JITUNWIND_LOG=warn"

static void report_warnings(struct patient *patient, FILE *log)
{
    char *line = NULL;
    size_t capacity = 0;
    rewind(log);
    while (getline(&line, &capacity, log) > (ssize_t)strlen(LOG_PREFIX)) {
        line[strcspn(line, "\n")] = '\0';
        found_problem(patient, "correct the variable that it names", "%s",
                      line + strlen(LOG_PREFIX));
    }
    free(line);
}

/* It logs to stderr, so that goes to a file meanwhile. */
static void read_settings(struct patient *patient, char *const *variables,
                          struct settings *settings)
{
    FILE *log = fdopen(memfd_create("log", MFD_CLOEXEC), "r");
    int original = log ? dup(STDERR_FILENO) : -1;
    if (original >= 0)
        dup2(fileno(log), STDERR_FILENO);
    settings_read(variables, settings);
    if (original >= 0) {
        dup2(original, STDERR_FILENO);
        close(original);
        report_warnings(patient, log);
    }
    if (log)
        (void)fclose(log);
}

static void check_output(struct patient *patient, const char *path)
{
    struct text folder = {0};
    struct text reachable = {0};
    path_add_folder(&folder, path);
    patient_add_path(patient, text_string(&folder), &reachable);
    if (access(text_string(&reachable), W_OK | X_OK) != 0)
        found_problem(patient, "set JITUNWIND_OUTPUT to a file in a writable folder",
                      "the profile cannot be written in %s: %s", text_string(&folder),
                      strerror(errno));
    text_free(&folder);
    text_free(&reachable);
}

static void check_values(struct patient *patient, struct settings *settings)
{
    if (!settings->is_enabled && patient_variable(patient, "PYROSCOPE_PROFILING_ENABLED"))
        found_problem(patient, "set it to 1, or remove it",
                      "PYROSCOPE_PROFILING_ENABLED switches the agent off");
    if (!settings->kinds)
        found_note("no type of profile is switched on, so the agent only registers methods");
    if (patient_variable(patient, "JITUNWIND_OUTPUT") && !patient->hides_files)
        check_output(patient, text_string(&settings->output));
    if (settings->is_enabled && settings->server.url.length > 0)
        check_server(patient, &settings->server);
}

void check_settings(struct patient *patient)
{
    struct text environment = {0};
    struct settings settings;
    text_add_bytes(&environment, LOG_WARNINGS, sizeof LOG_WARNINGS); /* the first of a name wins */
    text_add_bytes(&environment, patient->environment.bytes, patient->environment.length);
    char **variables = environment_list(&environment);
    if (variables) {
        read_settings(patient, variables, &settings);
        check_values(patient, &settings);
        settings_free(&settings);
    }
    free(variables);
    text_free(&environment);
}
