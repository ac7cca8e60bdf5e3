/* Whether the runtime and the loader would load the agent. */
#include "cli/doctor/target.h"

#include "agent/settings/settings.h"
#include "base/files.h"
#include "cli/dotnet/agents.h"
#include "cli/dotnet/process.h"

#include <stdlib.h>
#include <sys/stat.h>

enum library { LIBRARY_UNSEEN, LIBRARY_UNLOADABLE, LIBRARY_FOREIGN, LIBRARY_AGENT };

static bool check_platform(struct patient *patient, const char *variable, const char *path,
                           struct platform library, const char *mend)
{
    struct platform program = patient->platform;
    if (!library.architecture)
        found_problem(patient, mend, "%s names %s, which is not a shared library", variable, path);
    else if (program.architecture && library.architecture != program.architecture)
        found_problem(patient, mend, "wrong architecture: %s names %s, which is for %s, not %s",
                      variable, path, architecture_name(library.architecture),
                      architecture_name(program.architecture));
    else if (!platforms_agree(library, program))
        found_problem(patient, mend, "wrong C library: %s names %s, which is for %s, not %s",
                      variable, path, libc_name(library.libc), libc_name(program.libc));
    return library.architecture && platforms_agree(library, program);
}

static enum library check_library(struct patient *patient, const char *variable, const char *path,
                                  const char *mend)
{
    if (patient->hides_files || !strchr(path, '/') || strchr(path, '$')) {
        found_note("%s names %s, which is not checked: %s", variable, path,
                   patient->hides_files ? "the process's files are out of reach"
                                        : "the loader searches for it");
        return LIBRARY_UNSEEN;
    }
    struct text reachable = {0};
    struct text file = {0};
    enum library kind = LIBRARY_UNLOADABLE;
    patient_add_path(patient, path, &reachable);
    int error = file_read_regular(text_string(&reachable), &file);
    if (error)
        found_problem(patient, mend, "%s names \"%s\", which cannot be read: %s", variable, path,
                      strerror(error));
    else if (check_platform(patient, variable, path, platform_of_elf(span_of(&file)), mend))
        kind = agent_is_ours(span_of(&file)) ? LIBRARY_AGENT : LIBRARY_FOREIGN;
    text_free(&reachable);
    text_free(&file);
    return kind;
}

static enum library check_agent(struct patient *patient, const char *variable, const char *path)
{
    struct text mend = {0};
    text_format(&mend, "give the full path of libjitunwind-agent.so from the build for %s-%s",
                architecture_name(patient->platform.architecture),
                libc_name(patient->platform.libc));
    enum library kind = check_library(patient, variable, path, text_string(&mend));
    if (kind == LIBRARY_AGENT)
        found_well("%s is the agent, for the right architecture and C library", path);
    text_free(&mend);
    return kind;
}

static bool is_our_clsid(const char *clsid)
{
    return clsid && (!strcasecmp(clsid, OUR_CLSID) || !strcasecmp(clsid, PYROSCOPE_CLSID));
}

/* Returns whether the entry, PATH={CLSID}, is meant for the agent. */
static bool check_notification_entry(struct patient *patient, char *entry, bool has_semicolon)
{
    char *equals = strchr(entry, '=');
    if (!strstr(entry, "jitunwind") && !(equals && is_our_clsid(equals + 1)))
        return false;
    if (!equals || !is_our_clsid(equals + 1))
        found_problem(patient, "write it as PATH=" OUR_CLSID ";",
                      "wrong CLSID in the entry \"%s\" of " NOTIFICATION_LIST, entry);
    if (!has_semicolon)
        found_problem(patient, "end it with a semicolon",
                      NOTIFICATION_LIST
                      " has no final semicolon, so .NET 10 ignores its last entry");
    if (patient_switch(patient, "CORECLR_ENABLE_NOTIFICATION_PROFILERS") <= 0)
        found_problem(patient, "set CORECLR_ENABLE_NOTIFICATION_PROFILERS=1",
                      NOTIFICATION_LIST " is set, but is not switched on");
    if (equals)
        *equals = '\0';
    if (check_agent(patient, NOTIFICATION_LIST, entry) == LIBRARY_FOREIGN)
        found_problem(patient, "give the path of libjitunwind-agent.so",
                      "%s is another profiler's library", entry);
    return true;
}

static bool check_notification_list(struct patient *patient)
{
    const char *list = patient_variable(patient, NOTIFICATION_LIST);
    char *copy = strdup(list ? list : "");
    bool names_agent = false;
    for (char *rest = copy; rest;) {
        char *entry = strsep(&rest, ";");
        names_agent |= check_notification_entry(patient, entry, rest != NULL);
    }
    free(copy);
    return names_agent;
}

/* The runtime takes the first of these that is set. */
static const char *path_variable(const struct patient *patient)
{
    if (patient->platform.architecture == ARCHITECTURE_ARM64 &&
        patient_variable(patient, "CORECLR_PROFILER_PATH_ARM64"))
        return "CORECLR_PROFILER_PATH_ARM64";
    return patient_variable(patient, "CORECLR_PROFILER_PATH_64") ? "CORECLR_PROFILER_PATH_64"
                                                                 : "CORECLR_PROFILER_PATH";
}

static void report_other_profiler(struct patient *patient, const char *clsid, const char *path)
{
    found_problem(patient,
                  "remove it, or load the agent beside it: CORECLR_ENABLE_NOTIFICATION_PROFILERS=1 "
                  "and " NOTIFICATION_LIST "=\"PATH=" OUR_CLSID ";\"",
                  "another profiler has the runtime's one main place: %s, %s",
                  clsid ? clsid : "no CLSID", path);
}

static void check_main_profiler(struct patient *patient, const char *clsid, const char *variable)
{
    const char *path = patient_variable(patient, variable);
    bool is_enabled = patient_switch(patient, "CORECLR_ENABLE_PROFILING") > 0;
    enum library kind = path ? check_agent(patient, variable, path) : LIBRARY_UNLOADABLE;
    if (!path)
        found_problem(patient, "set it to the full path of libjitunwind-agent.so",
                      "CORECLR_PROFILER_PATH is not set");
    if (!is_enabled)
        found_problem(patient, "set CORECLR_ENABLE_PROFILING=1", "profiling is not switched on");
    if (kind == LIBRARY_FOREIGN && clsid && strcasecmp(clsid, OUR_CLSID) == 0)
        found_problem(patient, "give the path of libjitunwind-agent.so",
                      "%s names %s, which is not the agent", variable, path);
    else if (kind == LIBRARY_FOREIGN ||
             (kind == LIBRARY_UNSEEN && !is_our_clsid(clsid) && !strstr(path, "jitunwind")))
        report_other_profiler(patient, clsid, path);
    else if (!is_our_clsid(clsid))
        found_problem(patient, "set CORECLR_PROFILER=" OUR_CLSID ", with the braces",
                      "wrong CLSID: CORECLR_PROFILER is \"%s\"", clsid ? clsid : "");
    else
        found_well("CORECLR_PROFILER is a CLSID that the agent answers to");
}

/* What is left when the variables are right, such as a glibc older than the agent's. */
static void check_loaded(struct patient *patient, const char *path)
{
    struct text maps = {0};
    struct text reachable = {0};
    patient_add_path(patient, path, &reachable);
    struct stat status;
    if (proc_read(patient->pid, "maps", &maps) == 0 && !stat(text_string(&reachable), &status)) {
        struct text inode = {0};
        text_format(&inode, " %ju ", (uintmax_t)status.st_ino);
        if (strstr(text_string(&maps), text_string(&inode)) ||
            strstr(text_string(&maps), path_leaf(path)))
            found_well("the agent is loaded");
        else
            found_problem(patient,
                          "check that the process's user can read it, that its mount is not "
                          "noexec and that ldd finds what it needs; then restart the program",
                          "the process has not loaded %s", path);
        text_free(&inode);
    }
    text_free(&maps);
    text_free(&reachable);
}

void check_profiler(struct patient *patient)
{
    const char *clsid = patient_variable(patient, "CORECLR_PROFILER");
    const char *variable = path_variable(patient);
    const char *path = patient_variable(patient, variable);
    if (patient_variable(patient, "JITUNWIND_COLLECTOR")) {
        found_note("jitunwind record has set the profiler's variables");
        return;
    }
    if (patient_reads_dotnet_prefix(patient) &&
        (patient_variable(patient, "DOTNET_PROFILER") ||
         patient_variable(patient, "DOTNET_NOTIFICATION_PROFILERS")))
        found_note("the profiler's variables start with DOTNET_, which needs .NET 11; below, "
                   "CORECLR_ stands for either spelling");
    if (check_notification_list(patient))
        return;
    if (!clsid && !path && patient_switch(patient, "CORECLR_ENABLE_PROFILING") <= 0) {
        if (patient_variable(patient, "DOTNET_PROFILER"))
            found_problem(patient, "spell all three with CORECLR_ in place of DOTNET_",
                          "the runtime ignores DOTNET_PROFILER and its like before .NET 11");
        else
            found_note("no profiler is set to load at start; record and attach need none");
        return;
    }
    check_main_profiler(patient, clsid, variable);
    if (patient->pid && patient->problems == 0 && path)
        check_loaded(patient, path);
}

void check_preload(struct patient *patient)
{
    const char *list = patient_variable(patient, "LD_PRELOAD");
    char *copy = strdup(list ? list : "");
    for (char *rest = copy; rest;) {
        const char *path = strsep(&rest, ": ");
        enum library kind = *path ? check_library(patient, "LD_PRELOAD", path,
                                                  "take it out of LD_PRELOAD; the agent needs none")
                                  : LIBRARY_UNSEEN;
        if (kind == LIBRARY_FOREIGN && strstr(path, "ApiWrapper"))
            found_note("LD_PRELOAD names the wrapper %s, which the agent does not need", path);
    }
    free(copy);
}
