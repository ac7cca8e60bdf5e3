/* `jitunwind attach`: loads the agent into a running process, collects its samples, and writes the
 * profile. */
#include "cli/command.h"

#include "base/clock.h"
#include "cli/collect/attach_session.h"
#include "cli/collect/delivery.h"
#include "cli/collect/plan.h"
#include "cli/dotnet/search.h"
#include "cli/report/result.h"
#include "cli/support/terminal.h"

#include <signal.h>
#include <stdlib.h>

#define TICK (100 * MILLISECOND)
/* How long the agent has to send its last window. */
#define LAST_WINDOW_TIMEOUT (30 * SECOND)
/* A second signal means "do not wait for the last window". timeout(1) sends two signals at once, so
 * signals that are this close together count as one. */
#define REPEATED_SIGNAL_DELAY SECOND

static _Atomic int64_t interrupted_at;
static atomic_bool is_interrupted_again;

static void count_interruption(int number)
{
    int64_t time = now(CLOCK_MONOTONIC);
    (void)number;
    if (!interrupted_at)
        interrupted_at = time;
    else if (time - interrupted_at > REPEATED_SIGNAL_DELAY)
        is_interrupted_again = true;
}

static void catch_signals(void)
{
    const int numbers[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT};
    for (size_t i = 0; i < sizeof numbers / sizeof *numbers; i++) {
        struct sigaction old;
        if (sigaction(numbers[i], NULL, &old) == 0 && old.sa_handler != SIG_IGN)
            sigaction(numbers[i],
                      &(struct sigaction){.sa_handler = count_interruption, .sa_flags = SA_RESTART},
                      NULL);
    }
}

static void receive(struct collector *collector, struct delivery *delivery, unsigned seconds)
{
    while (!collector_is_done(collector, is_interrupted_again ? 0 : LAST_WINDOW_TIMEOUT)) {
        bool had_started = collector->started_at;
        collector_wait(collector, TICK, -1);
        int64_t elapsed = collector->started_at ? now(CLOCK_MONOTONIC) - collector->started_at : 0;
        /* The profile starts only when the agent has registered the process's methods. */
        if (!had_started)
            window_restart(&collector->merged.window);
        if (interrupted_at || (seconds && elapsed >= seconds * SECOND))
            collector_ask_to_end(collector);
        if (collector->started_at && !collector->asked_at) {
            progress_show(elapsed, seconds);
            delivery_checkpoint(delivery, &collector->merged);
        }
    }
}

static bool deliver(struct merged *merged, struct delivery *delivery)
{
    struct snapshot snapshot;
    if (!merged->has_started)
        return complain("no profile came: the process has ended or is stopped, or the agent has "
                        "said why on its stderr");
    merged_snapshot(merged, &snapshot);
    bool succeeded = delivery_finish(delivery, &snapshot.window, false);
    window_free(&snapshot.window);
    return succeeded;
}

static bool profile(const struct process *process, const struct options *options)
{
    struct settings settings;
    struct delivery delivery = {0};
    struct text variables = {0};
    bool succeeded = plan_for_attach(options, process_major_version(process), &settings) &&
                     delivery_start(&delivery, options, settings.kinds);
    if (succeeded) {
        struct collector collector;
        collector_start(&collector, &settings);
        plan_add_variables(&settings, &variables);
        catch_signals();
        succeeded = attach_session_start(process, options->agent, &variables, &collector);
        if (succeeded)
            receive(&collector, &delivery, settings.duration_seconds);
        succeeded = succeeded && deliver(&collector.merged, &delivery);
        collector_free(&collector);
    }
    text_free(&variables);
    delivery_free(&delivery);
    settings_free(&settings);
    return succeeded;
}

static int run(const struct options *options)
{
    const char *operand = options->operands[0];
    if (!operand == !options->socket) {
        complain("attach needs a PID, a name or --socket PATH, and only one of them");
        return EXIT_USAGE;
    }
    struct process process;
    pid_t pid;
    int error = process_find_given(options, &process, &pid);
    if (error && error != ECANCELED)
        complain("cannot attach to %s: %s", operand ? operand : options->socket,
                 process_error(error));
    bool succeeded = !error && profile(&process, options);
    process_free(&process);
    return succeeded ? EXIT_SUCCESS : EXIT_FAILURE;
}

const struct subcommand attach_subcommand = {
    .name = "attach",
    .operand_names = "[PID | NAME]",
    .summary = "Profile a .NET process that is running",
    .details =
        "It ends after SECONDS, on Ctrl-C, or when the process does. FILE is " DEFAULT_OUTPUT "\n"
        "by default. The agent is copied to the directory of the process's diagnostics socket,\n"
        "which is all that a sidecar has to share. NAME is the entry assembly or the program.\n\n"
        "Examples:\n"
        "  jitunwind attach 1234 -d 30 -o cpu.html\n"
        "  jitunwind attach Shop.Api -t cpu,alloc,lock -d 1m -o run.html\n"
        "  jitunwind attach --socket /shared/dotnet-diagnostic-1-5678-socket\n",
    .letters = "odtzsna",
    .fewest_operands = 0,
    .most_operands = 1,
    .run = run,
};
