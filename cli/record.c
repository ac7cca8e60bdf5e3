/* `jitunwind record`: runs a program with the agent's environment variables set, collects the
 * samples of every process that it starts, and writes the profile. */
#include "cli/command.h"

#include "agent/protocol/preload.h"
#include "base/clock.h"
#include "cli/collect/clean_up.h"
#include "cli/collect/delivery.h"
#include "cli/collect/launch.h"
#include "cli/collect/plan.h"
#include "cli/collect/tree.h"
#include "cli/dotnet/program.h"
#include "cli/report/result.h"
#include "cli/support/child.h"
#include "cli/support/paths.h"
#include "cli/support/terminal.h"

#include <limits.h>
#include <stdlib.h>
#include <sys/wait.h>

#define TICK (200 * MILLISECOND)
/* How long a process that is still running has to send its last window. */
#define LAST_WINDOW_TIMEOUT (5 * SECOND)

enum { EXIT_CANNOT_RUN = 126, EXIT_NOT_FOUND = 127 };

struct recording {
    const struct options *options;
    struct settings settings;
    struct delivery delivery;
    struct collector collector;
    struct tree tree;
    struct text directory;
    struct program program;
    struct child child;
    int64_t next_scan;
    bool has_child_ended;
    bool is_over; /* profiling has ended, whether or not a profile was written */
    bool has_succeeded;
};

static void report_no_profile(const struct recording *recording)
{
    const char *name = recording->options->operands[0];
    if (WIFSIGNALED(recording->child.status))
        complain("no profile was written: %s was ended by signal %d", name,
                 WTERMSIG(recording->child.status));
    else if (recording->settings.kinds & TIMED_KINDS)
        complain("no profile was written: the agent did not load in %s or in any process that it "
                 "started; jitunwind doctor may say why",
                 name);
    else
        complain("no profile was written: only cpu and wall profiles work without CoreCLR, and %s "
                 "ran no .NET code on CoreCLR, or the agent did not load",
                 name);
}

/* A program that is too short to be sampled still has a profile, of its unsampled time. */
static bool has_profile(const struct recording *recording)
{
    return recording->collector.merged.has_started ||
           (recording->settings.kinds & TIMED_KINDS && !recording->program.obstacle &&
            recording->program.kind != PROGRAM_CORECLR && !tree_has_unprofiled(&recording->tree));
}

static void report_missing_profiles(const struct recording *recording)
{
    const struct merged *merged = &recording->collector.merged;
    if (!merged->has_started)
        complain("no process was sampled: one without CoreCLR must first start a thread, or use "
                 "%d ms of CPU time",
                 PRELOAD_CPU_MILLISECONDS);
    for (enum profile_kind kind = 0; kind < PROFILE_KINDS; kind++) {
        if (recording->settings.kinds & ~TIMED_KINDS & ~merged->kinds_taken & KIND_BIT(kind))
            complain("the %s profile is empty: it needs CoreCLR, which no profiled process had",
                     profile_types[kind].name);
    }
}

static void finish(struct recording *recording)
{
    struct merged *merged = &recording->collector.merged;
    struct snapshot snapshot;
    recording->is_over = true;
    clean_up_agent(text_string(&recording->directory));
    tree_scan(&recording->tree, merged);
    tree_report_unprofiled(&recording->tree, merged);
    if (!has_profile(recording)) {
        report_no_profile(recording);
        return;
    }
    report_missing_profiles(recording);
    merged_snapshot(merged, &snapshot);
    if (recording->settings.kinds & KIND_BIT(PROFILE_CPU))
        tree_add_unsampled(&recording->tree, merged, &snapshot);
    recording->has_succeeded =
        delivery_finish(&recording->delivery, &snapshot.window,
                        recording->has_child_ended && child_has_failed(&recording->child));
    window_free(&snapshot.window);
}

/* Runs one round of the main loop. The duration counts from when the first agent starts. Once it
 * has passed, the profile is written and the program keeps running. */
static void poll_once(struct recording *recording)
{
    struct collector *collector = &recording->collector;
    unsigned seconds = recording->settings.duration_seconds;
    int64_t elapsed = collector->started_at ? now(CLOCK_MONOTONIC) - collector->started_at : 0;
    if (recording->has_child_ended || (seconds && elapsed >= seconds * SECOND))
        collector_ask_to_end(collector);
    if (collector_is_done(collector, LAST_WINDOW_TIMEOUT)) {
        finish(recording);
        return;
    }
    if (collector->started_at && !collector->asked_at) {
        progress_show(elapsed, seconds);
        delivery_checkpoint(&recording->delivery, &collector->merged);
    }
    int64_t left =
        seconds && !collector->asked_at ? seconds * SECOND - elapsed + MILLISECOND : TICK;
    bool has_signal = collector_wait(collector, left < TICK ? left : TICK,
                                     recording->has_child_ended ? -1 : recording->child.signals);
    if (has_signal || now(CLOCK_MONOTONIC) >= recording->next_scan) {
        tree_scan(&recording->tree, &collector->merged);
        recording->next_scan = now(CLOCK_MONOTONIC) + TICK / 2;
    }
}

static void watch(struct recording *recording)
{
    while (!recording->is_over || !recording->has_child_ended) {
        if (!recording->is_over)
            poll_once(recording);
        if (!recording->has_child_ended)
            recording->has_child_ended =
                child_wait(&recording->child, recording->is_over ? SECOND : 0);
    }
}

static int cannot_run(const char *name, int error)
{
    complain("cannot run %s: %s", name, strerror(error));
    return error == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;
}

static int record(struct recording *recording, const char *program)
{
    const struct options *options = recording->options;
    if (!launch_prepare(platform_of_program(program), options->agent,
                        text_string(&recording->delivery.checkpoint), &recording->collector,
                        &recording->directory))
        return EXIT_FAILURE;
    recording->program = program_examine(program);
    if (recording->program.obstacle && recording->program.kind != PROGRAM_CORECLR)
        complain("%s %s; only programs that it starts can be profiled. To profile it, %s",
                 options->operands[0], recording->program.obstacle, recording->program.remedy);
    tree_start();
    int error = child_start(&recording->child, program, options->operands);
    if (error)
        return cannot_run(options->operands[0], error);
    watch(recording);
    clean_up_all(text_string(&recording->directory));
    text_free(&recording->directory); /* passing on the status may end this process */
    int status = child_pass_on_status(&recording->child);
    return status == 0 && !recording->has_succeeded ? EXIT_FAILURE : status;
}

static int run(const struct options *options)
{
    struct recording recording = {.options = options};
    struct text program = {0};
    int status = EXIT_FAILURE;
    if (plan_for_record(options, &recording.settings) &&
        delivery_start(&recording.delivery, options, recording.settings.kinds)) {
        int error = path_add_program(&program, options->operands[0]);
        collector_start(&recording.collector, &recording.settings);
        status = error ? cannot_run(options->operands[0], error)
                       : record(&recording, text_string(&program));
        collector_free(&recording.collector);
    }
    clean_up_all(text_string(&recording.directory));
    text_free(&recording.directory);
    tree_free(&recording.tree);
    delivery_free(&recording.delivery);
    settings_free(&recording.settings);
    text_free(&program);
    return status;
}

const struct subcommand record_subcommand = {
    .name = "record",
    .operand_names = "[--] PROGRAM [ARGUMENT...]",
    .summary = "Run a program, and profile it and every process that it starts",
    .details =
        "FILE is " DEFAULT_OUTPUT " by default. Signals are passed on, and the exit status is\n"
        "the program's. After SECONDS, FILE is written and the program runs on. An HTML file\n"
        "holds every type; other formats get a file for each, such as run-cpu.pb.gz.\n"
        "PROGRAM may be any dynamically linked one. Types other than cpu and wall need .NET.\n\n"
        "Examples:\n"
        "  jitunwind record -o cpu.html -- dotnet app.dll\n"
        "  jitunwind record -o cpu.html -- node server.js\n"
        "  jitunwind record -t cpu,wall --hz 250 -o run.pb.gz -o run.html -- dotnet test\n"
        "  jitunwind record -d 30 -t alloc -o alloc.pb.gz -- ./server --port 8080\n",
    .letters = "odtzna",
    .fewest_operands = 1,
    .most_operands = INT_MAX,
    .runs_program = true,
    .run = run,
};
