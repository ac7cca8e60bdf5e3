#include "agent/outputs/connection.h"

#include "agent/protocol/stream.h"
#include "agent/runtimes/clr/runtime.h"
#include "agent/session/thread_list.h"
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

static atomic_bool is_open;
static struct held_file connection;
static struct text unsent;
static size_t sent_size; /* of the bytes in `unsent` */
static uint64_t limits_sent[LIMIT_COUNT];

int connection_open(const char *path)
{
    const struct timeval patience = {.tv_sec = 2}; /* the command may have been suspended */
    int opened = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (opened < 0)
        return errno;
    (void)setsockopt(opened, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience);
    int error = unix_socket_connect(opened, path);
    if (error) {
        close(opened);
        return error;
    }
    connection = held_file_of(opened);
    is_open = true;
    log_line(LOG_DEBUG, "connected to the command, with " STREAM_PROTOCOL);
    return 0;
}

bool connection_is_open(void)
{
    return is_open;
}

bool connection_has_ended(void)
{
    char byte;
    if (!is_open)
        return false;
    int socket = held_file_descriptor(&connection);
    if (socket < 0)
        LOG_ONCE(LOG_WARN, "profiling has ended: the application closed the agent's socket");
    return socket < 0 || recv(socket, &byte, 1, MSG_DONTWAIT) >= 0 || errno != EAGAIN;
}

bool connection_flush(int64_t nanoseconds)
{
    int64_t deadline = now(CLOCK_MONOTONIC) + nanoseconds;
    while (sent_size < unsent.length) {
        int socket = held_file_descriptor(&connection);
        ssize_t size = send(socket, unsent.bytes + sent_size, unsent.length - sent_size,
                            MSG_NOSIGNAL | MSG_DONTWAIT);
        if (size < 0 && errno != EAGAIN)
            break;
        int64_t left = deadline - now(CLOCK_MONOTONIC);
        if (size >= 0)
            sent_size += (size_t)size;
        else if (left > 0)
            poll(&(struct pollfd){socket, POLLOUT, 0}, 1, (int)(left / MILLISECOND) + 1);
        else
            return false;
    }
    text_free(&unsent);
    sent_size = 0;
    return true;
}

static void add_message(unsigned kind, const struct text *content)
{
    const struct message_header header = {kind, (uint32_t)content->length};
    size_t before = unsent.length;
    unsent.failed = content->failed || content->length > LARGEST_STREAM_MESSAGE;
    text_add_bytes(&unsent, &header, sizeof header);
    text_add_bytes(&unsent, content->bytes, content->length);
    if (unsent.failed) {
        text_truncate(&unsent, before);
        limits_count(LIMIT_UNSENT, 1);
        LOG_ONCE(LOG_ERROR, "out of memory: some samples are not sent to the command");
    }
}

/* The entry assembly of a single-file program has no path, so the kernel's name stands in. */
static void name_process(char name[LONGEST_PROCESS_NAME])
{
    if (runtime_has_application())
        (void)snprintf(name, LONGEST_PROCESS_NAME, "%s", runtime_application());
    else
        threads_read_name(getpid(), name);
}

void connection_send_status(const struct window *window)
{
    struct window_status status = {.protocol = STREAM_PROTOCOL, .pid = getpid()};
    name_process(status.process_name);
    for (enum limit limit = 0; limit < LIMIT_COUNT; limit++) {
        status.limits[limit] = limits_total(limit) - limits_sent[limit];
        limits_sent[limit] += status.limits[limit];
    }
    for (enum profile_kind kind = 0; kind < PROFILE_KINDS; kind++)
        status.facts[kind] = window->profiles[kind].facts;
    add_message(MESSAGE_STATUS, &(struct text){.bytes = (char *)&status, .length = sizeof status});
    connection_flush(0);
}

/* A live heap replaces the previous one, so it is sent even if it is empty. */
void connection_send_window(const struct window *window)
{
    for (enum profile_kind kind = 0; kind < PROFILE_KINDS; kind++) {
        const struct profile *profile = &window->profiles[kind];
        struct pprof_part whole = PPROF_WHOLE;
        struct text pprof = {0};
        if (!(window->settings->kinds & KIND_BIT(kind)) ||
            (profile->stacks.count == 0 && kind != PROFILE_HEAP))
            continue;
        whole.is_plain = true;
        pprof_write_part(profile, &whole, &pprof);
        add_message(MESSAGE_PROFILE + kind, &pprof);
        text_free(&pprof);
    }
    if (window->span_names.length > 0)
        add_message(MESSAGE_SPAN_NAMES, &window->span_names);
    connection_send_status(window);
}

void connection_close(void)
{
    if (!is_open)
        return;
    shutdown(held_file_descriptor(&connection), SHUT_RDWR); /* a forked child may hold it too */
    held_file_close(&connection);
    text_free(&unsent);
    sent_size = 0;
    is_open = false;
}
