/* Checks the agent's settings. It uses the agent's own parser, so that the two cannot disagree. */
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

static void report_warnings(struct target *target, FILE *log)
{
    char *line = NULL;
    size_t capacity = 0;
    rewind(log);
    while (getline(&line, &capacity, log) > (ssize_t)strlen(LOG_PREFIX)) {
        line[strcspn(line, "\n")] = '\0';
        report_problem(target, "correct the variable that it names", "%s",
                       line + strlen(LOG_PREFIX));
    }
    free(line);
}

/* The parser logs its warnings to stderr. This redirects stderr to a file meanwhile, and reports
 * each line as a problem. */
static void read_settings(struct target *target, char *const *variables, struct settings *settings)
{
    FILE *log = fdopen(memfd_create("log", MFD_CLOEXEC), "r");
    int original = log ? dup(STDERR_FILENO) : -1;
    if (original >= 0)
        dup2(fileno(log), STDERR_FILENO);
    settings_read(variables, settings);
    if (original >= 0) {
        dup2(original, STDERR_FILENO);
        close(original);
        report_warnings(target, log);
    }
    if (log)
        (void)fclose(log);
}

static void check_output(struct target *target, const char *path)
{
    struct text directory = {0};
    struct text reachable = {0};
    path_add_directory(&directory, path);
    target_add_path(target, text_string(&directory), &reachable);
    if (access(text_string(&reachable), W_OK | X_OK) != 0)
        report_problem(target, "set JITUNWIND_OUTPUT to a file in a writable directory",
                       "the profile cannot be written in %s: %s", text_string(&directory),
                       strerror(errno));
    text_free(&directory);
    text_free(&reachable);
}

static void check_values(struct target *target, struct settings *settings)
{
    const char *name = target_variable(target, "JITUNWIND_ENABLED") ? "JITUNWIND_ENABLED"
                                                                    : "PYROSCOPE_PROFILING_ENABLED";
    if (!settings->is_enabled && target_variable(target, name))
        report_problem(target, "set it to 1, or remove it", "%s switches the agent off", name);
    if (!settings->kinds)
        report_note("no type of profile is switched on, so the agent only registers methods");
    if (target_variable(target, "JITUNWIND_OUTPUT") && !target->has_unreachable_files)
        check_output(target, text_string(&settings->output));
    if (settings->is_enabled && settings->server.url.length > 0)
        check_server(target, &settings->server);
}

void check_settings(struct target *target)
{
    struct text environment = {0};
    struct settings settings;
    /* The first variable of a name wins, so this overrides the target's log level. */
    text_add_bytes(&environment, LOG_WARNINGS, sizeof LOG_WARNINGS);
    text_add_bytes(&environment, target->environment.bytes, target->environment.length);
    char **variables = environment_list(&environment);
    if (variables) {
        read_settings(target, variables, &settings);
        check_values(target, &settings);
        settings_free(&settings);
    }
    free(variables);
    text_free(&environment);
}
