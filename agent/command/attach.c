#include "command/command.h"

#include "command/base/terminal.h"
#include "command/dotnet/visit.h"
#include "command/profile/result.h"
#include "util/clock.h"

#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

/* For the agent to name and send what it has, once it should have ended. */
#define PATIENCE (30 * SECOND)

enum { TICK_MILLISECONDS = 100, CHUNK_SIZE = 1 << 16 };

static volatile sig_atomic_t interruptions;

static void count_interruption(int number)
{
    (void)number;
    interruptions++;
}

static void catch_signals(void)
{
    const int numbers[] = {SIGINT, SIGTERM, SIGHUP};
    for (size_t i = 0; i < sizeof numbers / sizeof *numbers; i++) {
        struct sigaction old;
        if (sigaction(numbers[i], NULL, &old) == 0 && old.sa_handler != SIG_IGN)
            sigaction(numbers[i],
                      &(struct sigaction){.sa_handler = count_interruption, .sa_flags = SA_RESTART},
                      NULL);
    }
}

/* Until the agent closes the socket. Returns false if it took too long, or the user insisted. */
static bool receive(int connection, unsigned seconds, struct text *received)
{
    int64_t start = 0;
    int64_t deadline = INT64_MAX;
    while (interruptions < 2 && now(CLOCK_MONOTONIC) < deadline) {
        char chunk[CHUNK_SIZE];
        if (poll(&(struct pollfd){connection, POLLIN, 0}, 1, TICK_MILLISECONDS) > 0) {
            ssize_t size = read(connection, chunk, sizeof chunk);
            if (size <= 0)
                return true;
            text_add_bytes(received, chunk, (size_t)size);
        }
        int64_t time = now(CLOCK_MONOTONIC);
        if (!start && received->length > 0)
            start = time;
        bool is_due = interruptions > 0 || (seconds && start && time - start >= seconds * SECOND);
        if (is_due && deadline == INT64_MAX) {
            shutdown(connection, SHUT_WR);
            deadline = time + PATIENCE;
        }
        if (start && !is_due)
            progress_show(time - start, seconds);
    }
    return false;
}

static struct span last_message(struct span rest)
{
    struct span last = {0};
    for (uint64_t size; rest.size >= sizeof size; rest = span_from(rest, sizeof size + size)) {
        size = span_number(rest, 0, sizeof size);
        if (size > rest.size - sizeof size)
            break;
        last = span_part(rest, sizeof size, size);
    }
    return last;
}

static bool collect(int connection, const struct options *options, const char *output)
{
    struct text received = {0};
    bool has_ended = receive(connection, options->seconds, &received);
    struct span profile = last_message(span_of(&received));
    progress_clear();
    bool succeeded =
        profile.size > 0 ? result_deliver_bytes(profile, output, options->top)
        : has_ended ? complain("no profile came: the process was killed, or the agent has said why "
                               "on its stderr")
                    : complain("no profile came: the process does not answer, and may be stopped");
    text_free(&received);
    return succeeded;
}

static void add_settings(struct text *settings, const struct options *options)
{
    const char *hertz = getenv("JITUNWIND_HZ");
    if (options->seconds)
        text_format(settings, "JITUNWIND_DURATION=%u%c", options->seconds, '\0');
    if (hertz)
        text_format(settings, "JITUNWIND_HZ=%s%c", hertz, '\0');
}

static int run(const struct options *options)
{
    const char *output = options->output ? options->output : DEFAULT_OUTPUT;
    const char *pid = options->operands[0];
    if (!pid == !options->socket) {
        complain("attach needs a PID or --socket PATH, and not both");
        return EXIT_USAGE;
    }
    struct process process;
    struct text settings = {0};
    int connection = -1;
    int error = pid ? process_find(options_process_id(pid), &process)
                    : process_open(options->socket, &process);
    add_settings(&settings, options);
    if (error) {
        complain("cannot attach to %s: %s", pid ? pid : options->socket, process_error(error));
    } else if (result_check(output)) {
        catch_signals();
        connection = visit_start(&process, options->agent, &settings);
    }
    process_free(&process);
    text_free(&settings);
    return connection >= 0 && collect(connection, options, output) ? EXIT_SUCCESS : EXIT_FAILURE;
}

const struct subcommand attach_subcommand = {
    .name = "attach",
    .operand_names = "[PID]",
    .summary = "Profile the CPU time of a .NET process that is running",
    .details =
        "It ends after SECONDS, on Ctrl-C, or when the process does. FILE is " DEFAULT_OUTPUT "\n"
        "by default. The agent is copied to the folder of the process's diagnostics socket,\n"
        "which is all that a sidecar has to share.\n\n"
        "Examples:\n"
        "  jitunwind attach 1234 -d 30 -o cpu.html\n"
        "  jitunwind attach --socket /shared/dotnet-diagnostic-1-5678-socket\n",
    .letters = "odsna",
    .fewest_operands = 0,
    .most_operands = 1,
    .run = run,
};
