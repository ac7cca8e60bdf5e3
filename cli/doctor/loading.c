/* Checks that the profiler's environment variables would make the runtime load the agent, and that
 * the libraries in LD_PRELOAD can be loaded. */
#include "cli/doctor/target.h"

#include "agent/settings/settings.h"
#include "base/files.h"
#include "cli/dotnet/agents.h"
#include "cli/dotnet/process.h"

#include <stdlib.h>
#include <sys/stat.h>

/* What a path turned out to name. UNSEEN could not be checked, and FOREIGN is a loadable library
 * other than the agent. */
enum library { LIBRARY_UNSEEN, LIBRARY_UNLOADABLE, LIBRARY_FOREIGN, LIBRARY_AGENT };

static bool check_platform(struct target *target, const char *variable, const char *path,
                           struct platform library, const char *fix)
{
    struct platform program = target->platform;
    if (!library.architecture)
        report_problem(target, fix, "%s names %s, which is not a shared library", variable, path);
    else if (program.architecture && library.architecture != program.architecture)
        report_problem(target, fix, "wrong architecture: %s names %s, which is for %s, not %s",
                       variable, path, architecture_name(library.architecture),
                       architecture_name(program.architecture));
    else if (!platforms_agree(library, program))
        report_problem(target, fix, "wrong C library: %s names %s, which is for %s, not %s",
                       variable, path, libc_name(library.libc), libc_name(program.libc));
    return library.architecture && platforms_agree(library, program);
}

static enum library check_library(struct target *target, const char *variable, const char *path,
                                  const char *fix)
{
    if (target->has_unreachable_files || !strchr(path, '/') || strchr(path, '$')) {
        report_note("%s names %s, which is not checked: %s", variable, path,
                    target->has_unreachable_files ? "the process's files are out of reach"
                                                  : "the loader searches for it");
        return LIBRARY_UNSEEN;
    }
    struct text reachable = {0};
    struct text file = {0};
    enum library kind = LIBRARY_UNLOADABLE;
    target_add_path(target, path, &reachable);
    int error = file_read_regular(text_string(&reachable), &file);
    struct text chosen = {0};
    if (agent_add_chosen(span_of(&file), path, target->platform.libc, &chosen)) {
        path = text_string(&chosen);
        text_truncate(&reachable, 0);
        text_truncate(&file, 0);
        target_add_path(target, path, &reachable);
        error = file_read_regular(text_string(&reachable), &file);
    }
    if (error)
        report_problem(target, fix, "%s names \"%s\", which cannot be read: %s", variable, path,
                       strerror(error));
    else if (check_platform(target, variable, path, platform_of_elf(span_of(&file)), fix))
        kind = agent_is_ours(span_of(&file)) ? LIBRARY_AGENT : LIBRARY_FOREIGN;
    text_free(&reachable);
    text_free(&file);
    text_free(&chosen);
    return kind;
}

static enum library check_agent(struct target *target, const char *variable, const char *path)
{
    struct text fix = {0};
    text_format(&fix, "give the full path of libjitunwind-agent.so from the build for %s-%s",
                architecture_name(target->platform.architecture), libc_name(target->platform.libc));
    enum library kind = check_library(target, variable, path, text_string(&fix));
    if (kind == LIBRARY_AGENT)
        report_ok("%s is the agent, for the right architecture and C library", path);
    text_free(&fix);
    return kind;
}

static bool is_our_clsid(const char *clsid)
{
    return clsid && (!strcasecmp(clsid, OUR_CLSID) || !strcasecmp(clsid, PYROSCOPE_CLSID));
}

/* Checks one PATH={CLSID} entry of the notification profilers. Returns whether it is meant for the
 * agent. */
static bool check_notification_entry(struct target *target, char *entry, bool has_semicolon)
{
    char *equals = strchr(entry, '=');
    if (!strstr(entry, "jitunwind") && !(equals && is_our_clsid(equals + 1)))
        return false;
    if (!equals || !is_our_clsid(equals + 1))
        report_problem(target, "write it as PATH=" OUR_CLSID ";",
                       "wrong CLSID in the entry \"%s\" of " NOTIFICATION_LIST, entry);
    if (!has_semicolon)
        report_problem(target, "end it with a semicolon",
                       NOTIFICATION_LIST
                       " has no final semicolon, so .NET 10 ignores its last entry");
    if (target_switch(target, "CORECLR_ENABLE_NOTIFICATION_PROFILERS") <= 0)
        report_problem(target, "set CORECLR_ENABLE_NOTIFICATION_PROFILERS=1",
                       NOTIFICATION_LIST " is set, but is not switched on");
    if (equals)
        *equals = '\0';
    if (check_agent(target, NOTIFICATION_LIST, entry) == LIBRARY_FOREIGN)
        report_problem(target, "give the path of libjitunwind-agent.so",
                       "%s is another profiler's library", entry);
    return true;
}

static bool check_notification_list(struct target *target)
{
    const char *list = target_variable(target, NOTIFICATION_LIST);
    char *copy = strdup(list ? list : "");
    bool names_agent = false;
    for (char *rest = copy; rest;) {
        char *entry = strsep(&rest, ";");
        names_agent |= check_notification_entry(target, entry, rest != NULL);
    }
    free(copy);
    return names_agent;
}

/* Returns the environment variable from which the runtime takes the profiler's path: the most
 * specific one that is set. */
static const char *path_variable(const struct target *target)
{
    if (target->platform.architecture == ARCHITECTURE_ARM64 &&
        target_variable(target, "CORECLR_PROFILER_PATH_ARM64"))
        return "CORECLR_PROFILER_PATH_ARM64";
    return target_variable(target, "CORECLR_PROFILER_PATH_64") ? "CORECLR_PROFILER_PATH_64"
                                                               : "CORECLR_PROFILER_PATH";
}

static void report_other_profiler(struct target *target, const char *clsid, const char *path)
{
    report_problem(
        target,
        "remove it, or load the agent beside it: CORECLR_ENABLE_NOTIFICATION_PROFILERS=1 "
        "and " NOTIFICATION_LIST "=\"PATH=" OUR_CLSID ";\"",
        "another profiler is the runtime's main profiler: %s, %s", clsid ? clsid : "no CLSID",
        path);
}

static void check_main_profiler(struct target *target, const char *clsid, const char *variable)
{
    const char *path = target_variable(target, variable);
    bool is_enabled = target_switch(target, "CORECLR_ENABLE_PROFILING") > 0;
    enum library kind = path ? check_agent(target, variable, path) : LIBRARY_UNLOADABLE;
    if (!path)
        report_problem(target, "set it to the full path of libjitunwind-agent.so",
                       "CORECLR_PROFILER_PATH is not set");
    if (!is_enabled)
        report_problem(target, "set CORECLR_ENABLE_PROFILING=1", "profiling is not switched on");
    if (kind == LIBRARY_FOREIGN && clsid && strcasecmp(clsid, OUR_CLSID) == 0)
        report_problem(target, "give the path of libjitunwind-agent.so",
                       "%s names %s, which is not the agent", variable, path);
    else if (kind == LIBRARY_FOREIGN ||
             (kind == LIBRARY_UNSEEN && !is_our_clsid(clsid) && !strstr(path, "jitunwind")))
        report_other_profiler(target, clsid, path);
    else if (!is_our_clsid(clsid))
        report_problem(target, "set CORECLR_PROFILER=" OUR_CLSID ", with the braces",
                       "wrong CLSID: CORECLR_PROFILER is \"%s\"", clsid ? clsid : "");
    else
        report_ok("CORECLR_PROFILER is a CLSID that the agent answers to");
}

/* Checks that a running process has in fact mapped the agent. That can fail even when the variables
 * are right, for example if its glibc is older than the agent's. */
static void check_loaded(struct target *target, const char *path)
{
    struct text maps = {0};
    struct text reachable = {0};
    target_add_path(target, path, &reachable);
    struct stat status;
    if (proc_read(target->pid, "maps", &maps) == 0 && !stat(text_string(&reachable), &status)) {
        struct text inode = {0};
        text_format(&inode, " %ju ", (uintmax_t)status.st_ino);
        if (strstr(text_string(&maps), text_string(&inode)) ||
            strstr(text_string(&maps), path_leaf(path)))
            report_ok("the agent is loaded");
        else
            report_problem(target,
                           "check that the process's user can read it, that its mount is not "
                           "noexec and that ldd finds what it needs; then restart the program",
                           "the process has not loaded %s", path);
        text_free(&inode);
    }
    text_free(&maps);
    text_free(&reachable);
}

void check_profiler(struct target *target)
{
    const char *clsid = target_variable(target, "CORECLR_PROFILER");
    const char *variable = path_variable(target);
    const char *path = target_variable(target, variable);
    if (target_variable(target, "JITUNWIND_COLLECTOR")) {
        report_note("jitunwind record has set the profiler's variables");
        return;
    }
    if (target_reads_dotnet_prefix(target) &&
        (target_variable(target, "DOTNET_PROFILER") ||
         target_variable(target, "DOTNET_NOTIFICATION_PROFILERS")))
        report_note("the profiler's variables start with DOTNET_, which needs .NET 11; below, "
                    "CORECLR_ stands for either spelling");
    if (check_notification_list(target))
        return;
    if (!clsid && !path && target_switch(target, "CORECLR_ENABLE_PROFILING") <= 0) {
        if (target_variable(target, "DOTNET_PROFILER"))
            report_problem(target, "spell all three with CORECLR_ in place of DOTNET_",
                           "the runtime ignores DOTNET_PROFILER and its like before .NET 11");
        else
            report_note("no profiler is set to load at start; record and attach need none");
        return;
    }
    check_main_profiler(target, clsid, variable);
    if (target->pid && target->problems == 0 && path)
        check_loaded(target, path);
}

void check_preload(struct target *target)
{
    const char *list = target_variable(target, "LD_PRELOAD");
    char *copy = strdup(list ? list : "");
    for (char *rest = copy; rest;) {
        const char *path = strsep(&rest, ": ");
        enum library kind = *path ? check_library(target, "LD_PRELOAD", path,
                                                  "take it out of LD_PRELOAD; the agent needs none")
                                  : LIBRARY_UNSEEN;
        if (kind == LIBRARY_FOREIGN && strstr(path, "ApiWrapper"))
            report_note("LD_PRELOAD names the wrapper %s, which the agent does not need", path);
    }
    free(copy);
}
