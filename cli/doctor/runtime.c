/* Finds the runtime's version, and checks the runtime's own environment variables: those that
 * switch diagnostics off, the one for inlined frames, and the start-up hooks. */
#include "cli/doctor/target.h"

#include "base/files.h"
#include "cli/dotnet/process.h"
#include "cli/support/paths.h"

#include <errno.h>
#include <glob.h>
#include <stdlib.h>
#include <strings.h>
#include <unistd.h>

#define FRAMEWORK "/shared/Microsoft.NETCore.App/"
#define HOOKS "DOTNET_STARTUP_HOOKS"

/* From this version on, EnableDiagnostics=0 keeps a profiler from loading. */
enum { FIRST_TO_OBEY_SWITCH = 8 };
enum { FIRST_WITH_INLINED_FRAMES = 8, DECIMAL = 10 };

/* Returns the value of a runtime switch under either prefix, or -1 if it is not set. If it is,
 * `variable` has its full name. */
static long read_switch(const struct target *target, const char *name, struct text *variable)
{
    static const char *const prefixes[] = {"DOTNET_", "COMPlus_"};
    long value = -1;
    for (size_t i = 0; i < sizeof prefixes / sizeof *prefixes && value < 0; i++) {
        text_truncate(variable, 0);
        text_format(variable, "%s%s", prefixes[i], name);
        value = target_switch(target, text_string(variable));
    }
    return value;
}

static bool is_switched_off(const struct target *target, const char *name, struct text *variable)
{
    return read_switch(target, name, variable) == 0;
}

static unsigned version_after(const struct text *text, const char *prefix)
{
    const char *at = strstr(text_string(text), prefix);
    return at ? (unsigned)strtoul(at + strlen(prefix), NULL, DECIMAL) : 0;
}

static unsigned newest_installed(void)
{
    struct text path = {0};
    glob_t found = {0};
    unsigned newest = 0;
    char *program = path_add_program(&path, "dotnet") == 0 ? realpath(path.bytes, NULL) : NULL;
    text_truncate(&path, 0);
    path_add_directory(&path, program ? program : "");
    text_add(&path, FRAMEWORK "*");
    if (program)
        (void)glob(text_string(&path), 0, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        unsigned version = (unsigned)strtoul(path_leaf(found.gl_pathv[i]), NULL, DECIMAL);
        newest = version > newest ? version : newest;
    }
    globfree(&found);
    text_free(&path);
    free(program);
    return newest;
}

unsigned runtime_version_of_process(pid_t pid)
{
    struct text maps = {0};
    (void)proc_read(pid, "maps", &maps);
    unsigned version = version_after(&maps, FRAMEWORK);
    text_free(&maps);
    return version;
}

/* Only a self-contained program lists "includedFrameworks" in its runtimeconfig.json. */
unsigned runtime_version_of_program(const char *program)
{
    struct text path = {0};
    struct text content = {0};
    text_format(&path, "%s.runtimeconfig.json", program);
    (void)file_read_regular(text_string(&path), &content);
    unsigned version = strstr(text_string(&content), "\"includedFrameworks\"")
                           ? version_after(&content, "\"version\": \"")
                           : newest_installed();
    text_free(&path);
    text_free(&content);
    return version;
}

static bool loads_at_start(const struct target *target)
{
    return target_switch(target, "CORECLR_ENABLE_PROFILING") > 0 ||
           target_switch(target, "CORECLR_ENABLE_NOTIFICATION_PROFILERS") > 0;
}

static void report_switch(struct target *target, const struct text *variable, const char *effect)
{
    report_problem(target, "remove that variable, and restart the program",
                   "diagnostics are switched off by %s=0, so %s", text_string(variable), effect);
}

/* Reports a switch that disables the diagnostics socket. That is only a note if the agent loads at
 * start-up, since it then needs no socket. */
static void report_no_attach(struct target *target, const struct text *variable)
{
    if (loads_at_start(target))
        report_note(
            "%s=0 means that nothing can attach; an agent that loads at the start still works",
            text_string(variable));
    else
        report_switch(target, variable, "nothing can attach");
}

static void check_socket(struct target *target)
{
    if (target->socket_error != ENOENT)
        report_problem(target, process_error(target->socket_error),
                       "its diagnostics socket cannot be used");
    else if (loads_at_start(target))
        report_note("it has no diagnostics socket, so nothing can attach");
    else
        report_problem(target,
                       "check that it is a .NET process, that diagnostics are on, and that its "
                       "TMPDIR, or /tmp, is writable and is not being emptied",
                       "it has no diagnostics socket, so nothing can attach");
}

void check_diagnostics(struct target *target)
{
    struct text variable = {0};
    bool has_switch = false;
    if (target->socket_error)
        check_socket(target);
    if (is_switched_off(target, "EnableDiagnostics", &variable)) {
        has_switch = true;
        if ((target->runtime_version && target->runtime_version < FIRST_TO_OBEY_SWITCH) ||
            target_has_agent(target))
            report_no_attach(target, &variable);
        else
            report_switch(target, &variable,
                          "no profiler loads on .NET 8 or later, and nothing can attach");
    }
    if (is_switched_off(target, "EnableDiagnostics_Profiler", &variable)) {
        has_switch = true;
        report_switch(target, &variable, "no profiler loads");
    }
    if (is_switched_off(target, "EnableDiagnostics_IPC", &variable)) {
        has_switch = true;
        report_no_attach(target, &variable);
    }
    if (!has_switch)
        report_ok("no variable switches diagnostics off");
    text_free(&variable);
}

void check_inlining(struct target *target)
{
    struct text variable = {0};
    if (target->runtime_version && target->runtime_version < FIRST_WITH_INLINED_FRAMES)
        report_note("inlined methods have no frames, since that needs .NET 8 or later");
    else if (read_switch(target, "RichDebugInfo", &variable) > 0)
        report_ok("%s is set, so inlined methods have frames", text_string(&variable));
    else
        report_note("inlined methods have no frames; to give them frames, start the program with "
                    "DOTNET_RichDebugInfo=1, as record does");
    text_free(&variable);
}

/* A hook is an absolute path, or the simple name of one of the application's assemblies. */
static void check_hook(struct target *target, const char *hook)
{
    const char *fix =
        "give the absolute path of the Jitunwind.dll that jitunwind install writes, or "
        "remove the entry";
    const char *extension = strrchr(hook, '.');
    struct text reachable = {0};
    struct text content = {0};
    target_add_path(target, hook, &reachable);
    int error = *hook == '/' ? file_read_regular(text_string(&reachable), &content) : 0;
    if (*hook != '/' && (strpbrk(hook, "/ ,") || (extension && strcasecmp(extension, ".dll") == 0)))
        report_problem(
            target, fix,
            HOOKS " names \"%s\", which is not an absolute path, so the runtime will not start",
            hook);
    else if (*hook != '/' || target->has_unreachable_files)
        report_note(HOOKS " names %s, which is not checked", hook);
    else if (error || strncmp(text_string(&content), "MZ", 2) != 0)
        report_problem(target, fix, HOOKS " names \"%s\", so the runtime will not start: %s", hook,
                       error ? strerror(error) : "it is not an assembly");
    else
        report_ok("the start-up hook %s is there", hook);
    text_free(&reachable);
    text_free(&content);
}

void check_startup_hooks(struct target *target)
{
    const char *list = target_variable(target, HOOKS);
    char *copy = strdup(list ? list : "");
    for (char *rest = copy; rest;) {
        const char *hook = strsep(&rest, ":");
        if (*hook)
            check_hook(target, hook);
    }
    free(copy);
}
