#include "command/command.h"

#include "command/base/child.h"
#include "command/base/files.h"
#include "command/base/terminal.h"
#include "command/dotnet/agents.h"
#include "command/profile/result.h"
#include "settings.h"
#include "util/clock.h"

#include <dirent.h>
#include <errno.h>
#include <ftw.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#define PPROF_ENDING ".pb.gz"

enum { EXIT_CANNOT_RUN = 126, EXIT_NOT_FOUND = 127, TICK_MILLISECONDS = 100, DECIMAL = 10 };

/* Each .NET process below us writes PID.pb.gz in a private folder. */
struct recording {
    const struct options *options;
    const char *output;
    struct text folder;
    struct child child;
    pid_t delivered; /* whose profile the output is, or 0 */
    bool must_keep_folder;
};

struct candidate {
    pid_t pid; /* 0 if there is none */
    off_t size;
    size_t rivals;
};

static bool make_folder(struct recording *recording)
{
    struct text beside_output = {0};
    path_add_folder(&beside_output, recording->output);
    const char *const places[] = {temporary_folder(), text_string(&beside_output), "/dev/shm"};
    for (size_t i = 0; i < sizeof places / sizeof *places && !recording->folder.length; i++) {
        char *place = folder_can_hold_agent(places[i]) ? realpath(places[i], NULL) : NULL;
        if (place)
            text_format(&recording->folder, "%s/jitunwind-XXXXXX", place);
        if (!recording->folder.bytes || !mkdtemp(recording->folder.bytes))
            text_free(&recording->folder);
        free(place);
    }
    text_free(&beside_output);
    return recording->folder.length > 0 ||
           complain("no folder can hold the agent; set TMPDIR to one that is writable and is not "
                    "mounted noexec");
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk)
{
    (void)status;
    (void)kind;
    (void)walk;
    (void)remove(path);
    return 0;
}

static void set_output(const struct recording *recording)
{
    struct text value = {0};
    for (const char *at = text_string(&recording->folder); *at; at++)
        text_format(&value, "%s%c", *at == '%' ? "%" : "", *at);
    text_add(&value, "/%p" PPROF_ENDING);
    setenv("JITUNWIND_OUTPUT", text_string(&value), true);
    text_truncate(&value, 0);
    text_format(&value, "%u", recording->options->seconds);
    if (recording->options->seconds)
        setenv("JITUNWIND_DURATION", text_string(&value), true);
    text_free(&value);
}

static bool names_agent(const char *variable)
{
    const char *value = getenv(variable);
    return value && (strcasestr(value, OUR_CLSID) || strcasestr(value, PYROSCOPE_CLSID));
}

/* A tracer keeps the main place, since the program may depend on it. */
static void set_profiler(const char *agent)
{
    const char *enabled = getenv("CORECLR_ENABLE_PROFILING");
    if (names_agent(NOTIFICATION_LIST))
        unsetenv(NOTIFICATION_LIST);
    if (enabled && strcmp(enabled, "1") == 0 && getenv("CORECLR_PROFILER") &&
        !names_agent("CORECLR_PROFILER")) {
        const char *others = getenv(NOTIFICATION_LIST);
        struct text list = {0};
        text_format(&list, "%s=" OUR_CLSID ";%s", agent, others ? others : "");
        setenv("CORECLR_ENABLE_NOTIFICATION_PROFILERS", "1", true);
        setenv(NOTIFICATION_LIST, text_string(&list), true);
        text_free(&list);
        return;
    }
    unsetenv("CORECLR_PROFILER_PATH_64");
    unsetenv("CORECLR_PROFILER_PATH_ARM64");
    setenv("CORECLR_ENABLE_PROFILING", "1", true);
    setenv("CORECLR_PROFILER", OUR_CLSID, true);
    setenv("CORECLR_PROFILER_PATH", agent, true);
}

/* Whatever the environment was set up for, this profile goes only to the file. */
static void set_environment(const struct recording *recording, const char *agent)
{
    static const char *const overridden[] = {"JITUNWIND_DURATION", "JITUNWIND_FOLDER",
                                             "JITUNWIND_SERVER", "PYROSCOPE_SERVER_ADDRESS",
                                             "PYROSCOPE_PROFILING_ENABLED"};
    const char *type = recording->options->type;
    for (size_t i = 0; i < sizeof overridden / sizeof *overridden; i++)
        unsetenv(overridden[i]);
    setenv("JITUNWIND_PROFILES", type ? type : "cpu", true);
    set_profiler(agent);
    set_output(recording);
}

static bool prepare(struct recording *recording, const char *program)
{
    struct text agent = {0};
    struct text path = {0};
    bool is_ready = agent_read(platform_of_program(program), recording->options->agent, &agent) &&
                    make_folder(recording) &&
                    agent_write(&agent, text_string(&recording->folder), &path);
    if (is_ready)
        set_environment(recording, text_string(&path));
    text_free(&agent);
    text_free(&path);
    return is_ready;
}

/* The program's own profile. A script has none, so the largest stands in. */
static struct candidate find_profile(const struct recording *recording)
{
    struct candidate best = {0};
    DIR *folder = opendir(text_string(&recording->folder));
    for (const struct dirent *entry; folder && (entry = readdir(folder));) {
        char *ending;
        struct stat status;
        pid_t pid = (pid_t)strtol(entry->d_name, &ending, DECIMAL);
        if (strcmp(ending, PPROF_ENDING) != 0 || fstatat(dirfd(folder), entry->d_name, &status, 0))
            continue;
        best.rivals += best.pid != 0;
        if (pid == recording->child.pid ||
            (best.pid != recording->child.pid && status.st_size > best.size))
            best = (struct candidate){pid, status.st_size, best.rivals};
    }
    if (folder)
        closedir(folder);
    return best;
}

static void deliver(struct recording *recording, struct candidate profile, bool has_failed)
{
    struct text path = {0};
    text_format(&path, "%s/%d" PPROF_ENDING, text_string(&recording->folder), profile.pid);
    recording->delivered = profile.pid;
    recording->must_keep_folder =
        !result_deliver(text_string(&path), recording->output, recording->options->top, has_failed);
    if (recording->must_keep_folder)
        complain("the profile is kept in %s", text_string(&path));
    else if (profile.rivals > 0)
        complain("this is the profile of process %d; %zu other .NET %s left out", profile.pid,
                 profile.rivals, profile.rivals == 1 ? "process is" : "processes are");
    text_free(&path);
}

/* Once the time is up, the file is written while the program runs on. A process that is still
 * there has reached the time too; one that has gone was only a helper. */
static void watch(struct recording *recording)
{
    unsigned seconds = recording->options->seconds;
    int64_t start = now(CLOCK_MONOTONIC);
    while (!child_wait(&recording->child, TICK_MILLISECONDS * MILLISECOND)) {
        int64_t elapsed = now(CLOCK_MONOTONIC) - start;
        if (recording->delivered)
            continue;
        progress_show(elapsed, seconds);
        if (!seconds || elapsed / SECOND < seconds)
            continue;
        struct candidate profile = find_profile(recording);
        if (profile.pid && kill(profile.pid, 0) == 0)
            deliver(recording, profile, false);
    }
    progress_clear();
    struct candidate profile = find_profile(recording);
    if (profile.pid != recording->delivered && profile.pid)
        deliver(recording, profile, child_has_failed(&recording->child));
}

static int cannot_run(const char *name, int error)
{
    complain("cannot run %s: %s", name, strerror(error));
    return error == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;
}

static void report_no_profile(const struct recording *recording)
{
    const char *name = recording->options->operands[0];
    if (WIFSIGNALED(recording->child.status))
        complain("no profile was written: %s was ended by signal %d", name,
                 WTERMSIG(recording->child.status));
    else
        complain("no profile was written: %s ran no .NET code, or the agent did not load; "
                 "jitunwind doctor may say why",
                 name);
}

static int record(struct recording *recording, const char *program)
{
    char *const *arguments = recording->options->operands;
    bool is_ready = prepare(recording, program);
    int error = is_ready ? child_start(&recording->child, program, arguments) : 0;
    if (is_ready && !error)
        watch(recording);
    if (recording->folder.length > 0 && !recording->must_keep_folder)
        nftw(text_string(&recording->folder), remove_entry, 1, FTW_DEPTH | FTW_PHYS);
    if (!is_ready || error)
        return error ? cannot_run(arguments[0], error) : EXIT_FAILURE;
    if (!recording->delivered)
        report_no_profile(recording);
    int status = child_pass_on_status(&recording->child);
    return status == 0 && (!recording->delivered || recording->must_keep_folder) ? EXIT_FAILURE
                                                                                 : status;
}

static int run(const struct options *options)
{
    struct recording recording = {.options = options,
                                  .output = options->output ? options->output : DEFAULT_OUTPUT};
    if (!result_check_type(options->type) || !result_check(recording.output))
        return EXIT_FAILURE;
    struct text program = {0};
    int error = path_add_program(&program, options->operands[0]);
    int status =
        error ? cannot_run(options->operands[0], error) : record(&recording, text_string(&program));
    text_free(&program);
    text_free(&recording.folder);
    return status;
}

const struct subcommand record_subcommand = {
    .name = "record",
    .operand_names = "[--] PROGRAM [ARGUMENT...]",
    .summary = "Run a .NET program and profile it",
    .details =
        "FILE is " DEFAULT_OUTPUT " by default. Signals are passed on, and the exit status is\n"
        "the program's. After SECONDS, FILE is written and the program runs on.\n\n"
        "Examples:\n"
        "  jitunwind record -o cpu.html -- dotnet app.dll\n"
        "  jitunwind record -d 30 -t alloc -o alloc.pb.gz -- ./server --port 8080\n",
    .letters = "odtna",
    .fewest_operands = 1,
    .most_operands = INT_MAX,
    .runs_program = true,
    .run = run,
};
