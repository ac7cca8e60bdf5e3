#include "agent/outputs/connection.h"

#include "agent/protocol/stream.h"
#include "agent/settings/settings.h"
#include "base/clock.h"
#include "base/held_file.h"
#include "base/unix_socket.h"
#include "profile/formats/pprof.h"

#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/time.h>

#define STREAMED_WINDOW (500 * MILLISECOND)
#define LONGEST_FLUSH (2 * SECOND)

struct connection {
    struct output output;
    struct runtime *runtime;
    const struct settings *settings;
    struct held_file file;
    struct text unsent; /* what the socket has had no room for */
    size_t sent_size;   /* how much of that has gone since */
    uint64_t limits_sent[LIMIT_COUNT];
};

/* The command shuts down its side to ask for the end, and the same happens if it dies. */
static bool has_ended(struct output *output)
{
    struct connection *connection = (struct connection *)output;
    char byte;
    int socket = held_file_descriptor(&connection->file);
    if (socket < 0)
        LOG_ONCE(LOG_WARN, "profiling has ended: the application closed the agent's socket");
    return socket < 0 || recv(socket, &byte, 1, MSG_DONTWAIT) >= 0 || errno != EAGAIN;
}

/* Sends what is waiting, for up to that long. Returns whether nothing is left. */
static bool send_waiting(struct connection *connection, int64_t nanoseconds)
{
    int64_t deadline = now(CLOCK_MONOTONIC) + nanoseconds;
    while (connection->sent_size < connection->unsent.length) {
        int socket = held_file_descriptor(&connection->file);
        ssize_t size =
            send(socket, connection->unsent.bytes + connection->sent_size,
                 connection->unsent.length - connection->sent_size, MSG_NOSIGNAL | MSG_DONTWAIT);
        if (size < 0 && errno != EAGAIN)
            break;
        int64_t left = deadline - now(CLOCK_MONOTONIC);
        if (size >= 0)
            connection->sent_size += (size_t)size;
        else if (left > 0)
            poll(&(struct pollfd){socket, POLLOUT, 0}, 1, (int)(left / MILLISECOND) + 1);
        else
            return false;
    }
    text_free(&connection->unsent);
    connection->sent_size = 0;
    return true;
}

static void add_message(struct connection *connection, unsigned kind, const struct text *content)
{
    const struct message_header header = {kind, (uint32_t)content->length};
    size_t before = connection->unsent.length;
    connection->unsent.failed = content->failed || content->length > LARGEST_STREAM_MESSAGE;
    text_add_bytes(&connection->unsent, &header, sizeof header);
    text_add_bytes(&connection->unsent, content->bytes, content->length);
    if (connection->unsent.failed) {
        text_truncate(&connection->unsent, before);
        limits_count(LIMIT_UNSENT, 1);
        LOG_ONCE(LOG_ERROR, "out of memory: some samples are not sent to the command");
    }
}

/* The entry assembly of a single-file program has no path, so the kernel's name stands in. */
static void name_process(struct connection *connection, char name[LONGEST_PROCESS_NAME])
{
    const char *application = connection->runtime->application(connection->runtime);
    if (application)
        (void)snprintf(name, LONGEST_PROCESS_NAME, "%s", application);
    else
        thread_read_name(getpid(), name);
}

static void send_status(struct output *output, const struct window *window)
{
    struct connection *connection = (struct connection *)output;
    struct window_status status = {
        .protocol = STREAM_PROTOCOL, .pid = getpid(), .kinds = connection->settings->kinds};
    name_process(connection, status.process_name);
    for (enum limit limit = 0; limit < LIMIT_COUNT; limit++) {
        status.limits[limit] = limits_total(limit) - connection->limits_sent[limit];
        connection->limits_sent[limit] += status.limits[limit];
    }
    for (enum profile_kind kind = 0; kind < PROFILE_KINDS; kind++)
        status.facts[kind] = window->profiles[kind].facts;
    add_message(connection, MESSAGE_STATUS,
                &(struct text){.bytes = (char *)&status, .length = sizeof status});
    send_waiting(connection, 0);
}

/* A live heap replaces the previous one, so it is sent even if it is empty. */
static void send_window(struct output *output, const struct window *window)
{
    struct connection *connection = (struct connection *)output;
    for (enum profile_kind kind = 0; kind < PROFILE_KINDS; kind++) {
        const struct profile *profile = &window->profiles[kind];
        struct pprof_part whole = PPROF_WHOLE;
        struct text pprof = {0};
        if (!(connection->settings->kinds & KIND_BIT(kind)) ||
            (profile->stacks.count == 0 && kind != PROFILE_HEAP))
            continue;
        whole.is_for_stream = true;
        pprof_write_part(profile, &whole, &pprof);
        add_message(connection, MESSAGE_PROFILE + kind, &pprof);
        text_free(&pprof);
    }
    if (window->pauses.count > 0)
        add_message(connection, MESSAGE_PAUSES,
                    &(struct text){.bytes = (char *)window->pauses.items,
                                   .length = window->pauses.count * sizeof(struct pause)});
    if (window->span_names.length > 0)
        add_message(connection, MESSAGE_SPAN_NAMES, &window->span_names);
    send_status(output, window);
}

static bool is_busy(struct output *output)
{
    return !send_waiting((struct connection *)output, 0);
}

static void flush(struct output *output, bool has_crashed)
{
    (void)has_crashed;
    if (!send_waiting((struct connection *)output, LONGEST_FLUSH))
        log_line(LOG_ERROR, "the command has not taken the last samples; not waiting any longer");
}

static void destroy(struct output *output)
{
    struct connection *connection = (struct connection *)output;
    shutdown(held_file_descriptor(&connection->file),
             SHUT_RDWR); /* a forked child may hold it too */
    held_file_close(&connection->file);
    text_free(&connection->unsent);
    free(connection);
}

int connection_add(struct session *session)
{
    const struct timeval patience = {.tv_sec = 2}; /* the command may have been suspended */
    int opened = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (opened < 0)
        return errno;
    (void)setsockopt(opened, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience);
    int error = unix_socket_connect(opened, text_string(&session->settings->collector));
    struct connection *connection = error ? NULL : malloc(sizeof *connection);
    if (!connection) {
        close(opened);
        return error ? error : ENOMEM;
    }
    *connection = (struct connection){.output = {.window_nanoseconds = STREAMED_WINDOW,
                                                 .start = send_status,
                                                 .is_busy = is_busy,
                                                 .has_ended = has_ended,
                                                 .write = send_window,
                                                 .flush = flush,
                                                 .destroy = destroy},
                                      .runtime = session->runtime,
                                      .settings = session->settings,
                                      .file = held_file_of(opened)};
    /* Limits that an earlier attach reached have been sent to its own command. */
    for (enum limit limit = 0; session->agent->owner && limit < LIMIT_COUNT; limit++)
        connection->limits_sent[limit] = limits_total(limit);
    session->window.keeps_times = true;
    session_add_output(session, &connection->output);
    log_line(LOG_DEBUG, "connected to the command, with " STREAM_PROTOCOL);
    return 0;
}
