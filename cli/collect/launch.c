#include "cli/collect/launch.h"

#include "base/files.h"
#include "cli/collect/preloading.h"
#include "cli/dotnet/agents.h"
#include "cli/support/paths.h"
#include "cli/support/terminal.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

/* A process that switches to another user must still reach the agent and the socket. Nobody else
 * may list the directory, since the socket's name is its only protection. */
enum { DIRECTORY_MODE = 0711, SOCKET_MODE = 0666, LONGEST_VARIABLE = 64 };

/* .NET 11 reads the profiler's environment variables under both prefixes. Earlier versions read
 * only the first. */
static const char *const prefixes[] = {"CORECLR_", "DOTNET_"};
enum { PREFIX_COUNT = sizeof prefixes / sizeof *prefixes };

struct variable {
    char name[LONGEST_VARIABLE];
};

static struct variable variable(size_t prefix, const char *name)
{
    struct variable result;
    (void)snprintf(result.name, sizeof result.name, "%s%s", prefixes[prefix], name);
    return result;
}

static const char *value_of(size_t prefix, const char *name)
{
    const char *value = getenv(variable(prefix, name).name);
    return value ? value : "";
}

static bool names_agent(const char *value)
{
    return strcasestr(value, OUR_CLSID) || strcasestr(value, PYROSCOPE_CLSID);
}

/* Removes any copy of the agent from the list of notification profilers. Unless `agent` is NULL, it
 * then goes first in the list. */
static void set_notification_list(size_t prefix, const char *agent)
{
    struct text list = {0};
    char *others = strdup(value_of(prefix, "NOTIFICATION_PROFILERS"));
    if (agent)
        text_format(&list, "%s=" OUR_CLSID ";", agent);
    for (char *rest = others; rest;) {
        const char *entry = strsep(&rest, ";");
        if (*entry && !names_agent(entry))
            text_format(&list, "%s%s", entry, rest ? ";" : "");
    }
    if (list.length > 0)
        setenv(variable(prefix, "NOTIFICATION_PROFILERS").name, list.bytes, true);
    else
        unsetenv(variable(prefix, "NOTIFICATION_PROFILERS").name);
    if (agent)
        setenv(variable(prefix, "ENABLE_NOTIFICATION_PROFILERS").name, "1", true);
    text_free(&list);
    free(others);
}

static void unset_main_profiler(size_t prefix)
{
    static const char *const names[] = {"ENABLE_PROFILING", "PROFILER", "PROFILER_PATH",
                                        "PROFILER_PATH_64", "PROFILER_PATH_ARM64"};
    for (size_t i = 0; i < sizeof names / sizeof *names; i++)
        unsetenv(variable(prefix, names[i]).name);
}

static bool has_tracer(size_t prefix)
{
    const char *clsid = value_of(prefix, "PROFILER");
    return *clsid && !names_agent(clsid) &&
           (!strcmp(value_of(0, "ENABLE_PROFILING"), "1") ||
            !strcmp(value_of(1, "ENABLE_PROFILING"), "1"));
}

/* The runtime has one main profiler. If that is another product's tracer, the program may depend on
 * it, so it stays, and the agent loads as a notification profiler. */
static void set_profiler(const char *agent)
{
    const bool tracers[PREFIX_COUNT] = {has_tracer(0), has_tracer(1)};
    bool is_beside_tracer = tracers[0] || tracers[1];
    for (size_t prefix = 0; prefix < PREFIX_COUNT; prefix++) {
        bool is_in_use = prefix == 0 || *value_of(prefix, "NOTIFICATION_PROFILERS") ||
                         *value_of(prefix, "ENABLE_NOTIFICATION_PROFILERS");
        set_notification_list(prefix, is_beside_tracer && is_in_use ? agent : NULL);
        if (!is_beside_tracer || names_agent(value_of(prefix, "PROFILER")))
            unset_main_profiler(prefix);
    }
    if (is_beside_tracer)
        return;
    setenv("CORECLR_ENABLE_PROFILING", "1", true);
    setenv("CORECLR_PROFILER", OUR_CLSID, true);
    setenv("CORECLR_PROFILER_PATH", agent, true);
}

/* Has the JIT keep what it inlined where, unless the user has said otherwise. The runtime reads
 * this setting before it loads the agent. */
static void keep_inlining_data(void)
{
    if (!getenv("COMPlus_RichDebugInfo"))
        setenv("DOTNET_RichDebugInfo", "1", false);
}

static bool make_directory(const char *output, struct text *directory)
{
    struct text beside_output = {0};
    path_add_directory(&beside_output, output);
    const char *const places[] = {temporary_directory(), text_string(&beside_output), "/dev/shm"};
    for (size_t i = 0; i < sizeof places / sizeof *places && !directory->length; i++) {
        char *place = directory_can_hold_agent(places[i]) ? realpath(places[i], NULL) : NULL;
        if (place && !strpbrk(place, PRELOAD_SEPARATORS "$"))
            text_format(directory, "%s/jitunwind-XXXXXX", place);
        if (directory->bytes && mkdtemp(directory->bytes))
            (void)chmod(directory->bytes, DIRECTORY_MODE);
        else
            text_free(directory);
        free(place);
    }
    text_free(&beside_output);
    return directory->length > 0 ||
           complain("no directory can hold the agent; set TMPDIR to one that is writable, is not "
                    "mounted noexec, and has no space, colon or dollar sign in its path");
}

static bool listen_in(const char *directory, struct collector *collector)
{
    struct text name = {0};
    struct text path = {0};
    int opened = open(directory, O_PATH | O_DIRECTORY | O_CLOEXEC);
    int error = opened < 0 ? errno : collector_listen(collector, opened, SOCKET_MODE, &name);
    text_format(&path, "%s/%s", directory, text_string(&name));
    setenv("JITUNWIND_COLLECTOR", text_string(&path), true);
    if (opened >= 0)
        close(opened);
    text_free(&name);
    text_free(&path);
    return !error || complain("cannot make a socket in %s: %s", directory, strerror(error));
}

bool launch_prepare(struct platform platform, const char *agent_path, const char *output,
                    struct collector *collector, struct text *directory)
{
    struct text agent = {0};
    struct text path = {0};
    unsigned kinds = collector->merged.window.options.kinds;
    bool is_preloaded = kinds & TIMED_KINDS && platform.architecture == OWN_ARCHITECTURE;
    bool is_ready =
        agent_read(platform, agent_path, &agent) && make_directory(output, directory) &&
        (agent_path ? agent_write(&agent, directory->bytes, &path)
                    : agent_write_for_either_libc(&agent, directory->bytes, &path)) &&
        listen_in(directory->bytes, collector) &&
        (!is_preloaded || preloading_start(directory->bytes, text_string(&path), kinds));
    if (is_ready) {
        set_profiler(text_string(&path));
        keep_inlining_data();
    }
    text_free(&agent);
    text_free(&path);
    return is_ready;
}
